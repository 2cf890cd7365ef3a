"""What starts a workflow. The same fields serve the IR's `trigger` and the params of `trigger.*` nodes."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from edgewise.orchestrator.errors import suggest
from edgewise.orchestrator.models import Model

_CRON_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def cron_ticks(expression: str, after: datetime) -> CronSim:
    return CronSim(_CRON_ALIASES.get(expression.strip().lower(), expression), after)


def _check_cron(expression: str) -> str:
    try:
        cron_ticks(expression, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"not a cron expression: {str(error).lower()}") from None
    return expression


def _check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"not a time zone for cron{suggest(name, available_timezones())}") from None
    return name


CronExpression = Annotated[str, AfterValidator(_check_cron)]
Timezone = Annotated[str, AfterValidator(_check_timezone)]
EventType = Annotated[str, Field(min_length=1, max_length=255)]
HttpPath = str
HttpMethod = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


class _Trigger(Model):
    model_config = ConfigDict(extra="forbid", validate_by_name=False)


class ManualTrigger(_Trigger):
    type: Literal["manual"] = "manual"


class HttpTrigger(_Trigger):
    type: Literal["http"] = "http"
    path: HttpPath | None = None
    method: HttpMethod | None = None


class CronTrigger(_Trigger):
    type: Literal["cron"] = "cron"
    expression: CronExpression
    timezone: Timezone | None = None


class EventTrigger(_Trigger):
    type: Literal["event"] = "event"
    event_type: EventType


AnyTrigger = ManualTrigger | HttpTrigger | CronTrigger | EventTrigger
Trigger = Annotated[AnyTrigger, Field(discriminator="type")]
