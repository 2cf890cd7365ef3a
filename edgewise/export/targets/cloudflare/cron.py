"""Edgewise's cron triggers as Cloudflare's Cron Triggers: five fields, in UTC, with Sunday as day 1."""

from collections.abc import Callable, Iterable
from datetime import UTC
from zoneinfo import ZoneInfo

from cronsim import CronSim

from edgewise.export.targets.triggers import Inexpressible, as_ranges, cron_fields
from edgewise.orchestrator.definitions.triggers import CronTrigger

_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_LAST_DAYS = {CronSim.LAST: "L", CronSim.LAST_WEEKDAY: "LW"}


def expressions(trigger: CronTrigger) -> list[str]:
    """Together they match the trigger's minutes. Each restricts only one of the two fields for days."""
    if ZoneInfo(trigger.timezone or "UTC").utcoffset(None) != UTC.utcoffset(None):
        raise Inexpressible(f"Cloudflare's cron runs in UTC, not in {trigger.timezone}")
    cron = cron_fields(trigger)
    if cron.seconds != {0}:
        raise Inexpressible("Cloudflare's cron has no field for seconds")
    time = f"{_field(cron.minutes, range(60))} {_field(cron.hours, range(24))}"
    months = _field(cron.months, range(1, 13))
    return [f"{time} {day} {months} {weekday}" for day, weekday in _day_fields(cron)]


def _day_fields(cron: CronSim) -> list[tuple[str, str]]:
    days, weekdays = _days(cron), _weekdays(cron)
    by_day, by_weekday = [(day, "*") for day in days], [("*", weekday) for weekday in weekdays]
    if not cron.day_and:
        return [("*", "*")] if "*" in days + weekdays else by_day + by_weekday
    if "*" in days:
        return by_weekday
    if "*" in weekdays:
        return by_day
    raise Inexpressible("Cloudflare's cron cannot ask for both a day of the month and a day of the week")


def _days(cron: CronSim) -> list[str]:
    plain = _field(cron.days - _LAST_DAYS.keys(), range(1, 32))
    return _alternatives(plain, (text for day, text in _LAST_DAYS.items() if day in cron.days))


def _weekdays(cron: CronSim) -> list[str]:
    plain = _field({day % 7 for day in cron.weekdays if isinstance(day, int)}, range(7), _WEEKDAYS.__getitem__)
    counted = sorted({(day[0] % 7 + 1, day[1]) for day in cron.weekdays if isinstance(day, tuple)})
    return _alternatives(plain, (f"{day}L" if nth == CronSim.LAST else f"{day}#{nth}" for day, nth in counted))


def _alternatives(plain: str, special: Iterable[str]) -> list[str]:
    """Quartz, whose syntax Cloudflare follows, allows no L or # in a list."""
    return ["*"] if plain == "*" else [field for field in (plain, *special) if field]


def _field(values: set[int], whole: range, name: Callable[[int], str] = str) -> str:
    ordered = sorted(values)
    if ordered == list(whole):
        return "*"
    if name is str and len(ordered) > 2 and ordered == list(whole[:: ordered[1] - ordered[0]]) and not whole.start:
        return f"*/{ordered[1]}"
    return as_ranges(values, name)
