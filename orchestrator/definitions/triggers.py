"""What starts a workflow. The same fields serve the IR's `trigger` and the params of `trigger.*` nodes."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edgewise.orchestrator.errors import suggest
from edgewise.orchestrator.models import Closed

SERVERS_OWN = {"", "api", "ws", "metrics", "healthz", "readyz", "openapi.json", "studio"}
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


def _check_path(path: str) -> str:
    path = "/" + path.strip().strip("/")
    if path.split("/")[1] in SERVERS_OWN:
        raise ValueError("the server needs that path for itself; try one under /hooks")
    if re.search(r"[?#%\x00-\x1f]|//|/\.\.?(/|$)", path):
        raise ValueError("a webhook's path is matched as written, so it cannot hold ?, #, %, // or dots for a segment")
    return path


CronExpression = Annotated[str, AfterValidator(_check_cron)]
Timezone = Annotated[str, AfterValidator(_check_timezone)]
EventType = Annotated[str, Field(min_length=1, max_length=255)]
HttpPath = Annotated[str, Field(max_length=1000), AfterValidator(_check_path)]
HttpMethod = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


class ManualTrigger(Closed):
    type: Literal["manual"] = "manual"


class WebhookAuth(Closed):
    """How a webhook's caller proves itself, in place of the API token."""

    type: Literal["token", "public", "secret", "hmac"]
    secret: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] | None = None
    """The NAME in the server's EDGEWISE_SECRET_NAME, so that no definition holds the secret itself."""
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    algorithm: Literal["sha1", "sha256", "sha512"] | None = None

    @model_validator(mode="after")
    def _check_secret(self) -> Self:
        if bool(self.secret) != (self.type in ("secret", "hmac")):
            raise ValueError("the types 'secret' and 'hmac', and only those, take the name of a secret")
        return self


class HttpTrigger(Closed):
    type: Literal["http"] = "http"
    path: HttpPath | None = None
    method: HttpMethod | None = None
    auth: WebhookAuth | None = None

    def answers(self, method: str) -> bool:
        return method == self.method if self.method else method not in ("HEAD", "OPTIONS")

    def overlaps(self, other: "HttpTrigger") -> bool:
        methods = [self.method or "POST", other.method or "POST"]
        return self.path == other.path and any(self.answers(method) and other.answers(method) for method in methods)


class CronTrigger(Closed):
    type: Literal["cron"] = "cron"
    expression: CronExpression
    timezone: Timezone | None = None

    def next_tick(self, after: datetime) -> datetime | None:
        fields, local = self.expression.split(), after.astimezone(ZoneInfo(self.timezone or "UTC"))
        seconds = sorted(cron_ticks(self.expression, local).seconds) if len(fields) == 6 else [0]
        # cronsim sees to changing clocks only without a field for seconds, so those are added here.
        minutes = cron_ticks(" ".join(fields[-5:]), (after - timedelta(minutes=1)).astimezone(local.tzinfo))
        ticks = (minute.replace(second=second) for minute in minutes for second in seconds)
        # During an hour that is repeated, the next tick on the wall clock may have passed already.
        return next((tick for tick in ticks if tick.timestamp() > after.timestamp()), None)


class EventTrigger(Closed):
    type: Literal["event"] = "event"
    event_type: EventType


AnyTrigger = ManualTrigger | HttpTrigger | CronTrigger | EventTrigger
Trigger = Annotated[AnyTrigger, Field(discriminator="type")]
