"""Logging that names the run and the node, and shows no secret."""

import logging
import os
from contextvars import ContextVar

from edgewise.orchestrator.errors import ConfigurationError
from edgewise.orchestrator.state.claims import Assignment
from edgewise.orchestrator.values.masking import excerpt

_LONGEST_RECORD = 65_536
current_node: ContextVar[Assignment | None] = ContextVar("current_node", default=None)


def place_of(assignment: Assignment) -> str:
    return f"run={assignment.ref.partition(b'/')[0].decode()} node={assignment.node_id.decode()}"


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        assignment = current_node.get()
        record.place = f" {place_of(assignment)}" if assignment else ""
        return excerpt(super().format(record), _LONGEST_RECORD)


def set_up_logging(quiet: bool = False) -> None:
    """`quiet` leaves out what an embedded user sees in snapshots and events anyway, such as timeouts and crashes."""
    level = os.environ.get("EDGEWISE_LOG_LEVEL", "").upper() or ("WARNING" if quiet else "INFO")
    if level not in logging.getLevelNamesMapping():
        raise ConfigurationError(f"EDGEWISE_LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR, not {level!r}")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s%(place)s: %(message)s"))
    logging.basicConfig(level=level, handlers=[handler])
    for name in (
        "celery",
        "kombu",
        "multiprocessing",
        "alembic",
        "uvicorn",
        "httpx2",
        "httpcore2",
        "flower",
        "tornado",
    ):
        logging.getLogger(name).setLevel(logging.CRITICAL if quiet else logging.WARNING)
    logging.getLogger("celery.task").setLevel(level)  # The user's own tasks log here.
