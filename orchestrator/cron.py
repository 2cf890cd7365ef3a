"""Starting workflows on their schedules.

Each schedule has a cursor in Redis: the time up to which it has fired. Starting a run and moving the cursor to now
are one step, so only one worker fires a tick, and the ticks of a downtime make one run.
"""

import logging
import time
from datetime import UTC, datetime

from edgewise.orchestrator.definitions.triggers import CronTrigger
from edgewise.orchestrator.directory import Directory, Entry
from edgewise.orchestrator.engine import Engine
from edgewise.orchestrator.errors import InvalidInput, InvalidWorkflow, NotFound
from edgewise.orchestrator.state.live import Options

log = logging.getLogger("edgewise.worker")
_LOOK_SECONDS = 0.5
_AFTER_FAULT_SECONDS = 10


class Cron:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._directory: Directory | None = None
        self._due_at = 0.0

    def fire_due(self) -> float:
        """Returns the seconds until it should be called again."""
        directory = self._engine.workflows.directory()
        if directory is not self._directory or time.monotonic() >= self._due_at:
            now, cursors = self._engine.workflows.current.cursors(directory.schedules)
            began = time.monotonic()
            waits = [
                self._check(*pair, cursor, now)
                for pair, cursor in zip(directory.schedules.items(), cursors, strict=True)
            ]
            self._directory, self._due_at = directory, began + min(waits, default=float("inf"))
        return min(max(self._due_at - time.monotonic(), 0), _LOOK_SECONDS)

    def _check(self, key: str, entry: Entry[CronTrigger], cursor: int, now: int) -> float:
        """Returns the seconds until the schedule should be checked again."""
        tick = entry.trigger.next_tick(datetime.fromtimestamp(cursor / 1000, UTC))
        wait = tick.timestamp() - now / 1000 if tick else float("inf")
        if not tick or wait > 0:
            return wait
        options = Options(schedule=key, cursor=str(cursor))
        try:
            self._engine.starter.fire(entry, {"scheduledAt": tick.isoformat()}, None, "cron", options)
        except (InvalidInput, InvalidWorkflow, NotFound) as error:
            log.warning("cannot start %r on its schedule: %s", entry.workflow.name, error)
            return _AFTER_FAULT_SECONDS
        return 0
