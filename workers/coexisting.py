"""Sharing a process with the user's own Celery app. Celery's signals and its current app are global to a process."""

from collections.abc import Callable
from typing import Any

from celery import _state, signals

from edgewise.workers.celery_app import TASK_NAME

_ABOUT_THE_WORKER = """
    celeryd_init celeryd_after_setup worker_init worker_before_create_process worker_ready worker_shutting_down
    worker_shutdown heartbeat_sent setup_logging after_setup_logger after_setup_task_logger task_received task_rejected
    task_unknown task_revoked
"""
_ABOUT_A_TASK = """
    before_task_publish after_task_publish task_sent task_prerun task_postrun task_success task_retry task_failure
    task_internal_error
"""


def hide_from_their_handlers() -> None:
    """They hear of their own tasks and of each process that runs them, but not of this worker or its task."""
    for name in _ABOUT_THE_WORKER.split():
        _hide(getattr(signals, name), lambda _: True)
    for name in _ABOUT_A_TASK.split():
        _hide(getattr(signals, name), lambda sender: getattr(sender, "name", sender) == TASK_NAME)


def _hide(signal: Any, is_ours: Callable[[Any], bool]) -> None:
    """Filters as it is sent, since a node may import a module with handlers at any time."""
    receivers_for = signal._live_receivers

    def permitted(sender: Any) -> list[Any]:
        receivers: list[Any] = receivers_for(sender)
        return [each for each in receivers if _is_our_handler(each)] if is_ours(sender) else receivers

    signal._live_receivers = permitted


def _is_our_handler(receiver: Any) -> bool:
    # The lane is the main module.
    return (getattr(receiver, "__module__", None) or "").startswith(("edgewise.workers.", "__main__"))


class TheirApp:
    """Keeps the user's app the one that `current_app` and `shared_task` mean, in every thread and child."""

    _app: Any = None

    def adopt(self) -> None:
        """Call this once their modules are loaded. An app is current only in the thread that made it."""
        self._app = _state._tls.current_app or _state.default_app
        self.restore()

    def restore(self, **_: Any) -> None:
        """A prefork child makes its worker's app the default."""
        _state.set_default_app(self._app)
