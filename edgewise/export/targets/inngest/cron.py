"""A schedule in Inngest's cron, which has five fields, counts weekdays from Sunday as 0, and has no L or #."""

from edgewise.export.targets.triggers import Inexpressible, as_ranges, cron_fields
from edgewise.orchestrator.definitions.triggers import CronTrigger


def schedule(trigger: CronTrigger) -> str:
    """Written anew from the values that each field stands for, since the two dialects read some fields differently."""
    parsed = cron_fields(trigger)
    if parsed.seconds != {0}:
        raise Inexpressible("Inngest's cron has no field for seconds")
    plain_weekdays = [day for day in parsed.weekdays if isinstance(day, int)]
    if min(parsed.days) < 0 or len(plain_weekdays) < len(parsed.weekdays):
        raise Inexpressible("Inngest's cron has no L, LW or #")
    days = _field(parsed.days, 1, 31, steps=False)
    weekdays = _field({day % 7 for day in plain_weekdays}, 0, 6, steps=False)
    # On Inngest, a day must match both of these fields if one is a plain star, and otherwise either.
    if parsed.day_and and "*" not in (days, weekdays):
        raise Inexpressible("Inngest's cron cannot ask for both certain days of the month and certain weekdays")
    if not parsed.day_and and "*" in (days, weekdays):
        days = weekdays = "*"
    fields = [_field(parsed.minutes, 0, 59), _field(parsed.hours, 0, 23), days, _field(parsed.months, 1, 12), weekdays]
    return " ".join([f"TZ={trigger.timezone or 'UTC'}", *fields])


def _field(values: set[int], first: int, last: int, steps: bool = True) -> str:
    ordered = sorted(values)
    step = ordered[1] - ordered[0] if len(ordered) > 2 else 1
    if ordered == list(range(first, last + 1, step)) and (steps or step == 1):
        return "*" if step == 1 else f"*/{step}"
    return as_ranges(values)
