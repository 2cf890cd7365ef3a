"""Cron expressions as Temporal's calendars. Its own cron syntax reads six fields and two day fields differently."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date
from functools import cache
from itertools import groupby
from typing import Any

from cronsim import CronSim

Calendar = dict[str, Any]
_Days = set[tuple[int, int]]
"""Pairs of a day of the month and a day of the week, in which 0 is Sunday."""

_WEEKDAYS = ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"]
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER".split()  # noqa: SIM905
_MONTHS_OF_LENGTH = {31: {1, 3, 5, 7, 8, 10, 12}, 30: {4, 6, 9, 11}, 29: {2}, 28: {2}}
# Temporal's calendars end with 2100.
_YEARS_OF_LENGTH = {
    29: [{"start": 2000, "end": 2096, "step": 4}],
    28: [*({"start": first, "end": 2099, "step": 4} for first in (2001, 2002, 2003)), 2100],
}


def calendars(cron: CronSim) -> list[Calendar]:
    """A calendar matches when all of its fields do, and a schedule when any of its calendars does."""
    time = {
        "second": _field(cron.seconds, range(60)),
        "minute": _field(cron.minutes, range(60)),
        "hour": _field(cron.hours, range(24)),
    }
    days = {length: _matching_days(cron, length) for length in _MONTHS_OF_LENGTH}
    if all(days[length] == {pair for pair in days[31] if pair[0] <= length} for length in days):
        return [time | dates for dates in _dates(days[31], cron.months)]
    # With L, the days depend on the length of the month.
    return [
        time | dates | ({"year": _YEARS_OF_LENGTH[length]} if length in _YEARS_OF_LENGTH else {})
        for length, months in _MONTHS_OF_LENGTH.items()
        if months & cron.months
        for dates in _dates(days[length], months & cron.months)
    ]


@cache
def _sample_dates(length: int) -> list[date]:
    """Months of that length that begin on each day of the week. The calendar repeats after 28 years."""
    months = {monthrange(year, month): (year, month) for year in range(2000, 2028) for month in range(1, 13)}
    return [date(*months[shape], day) for shape in months if shape[1] == length for day in range(1, length + 1)]


def _matching_days(cron: CronSim, length: int) -> _Days:
    return {(each.day, each.isoweekday() % 7) for each in _sample_dates(length) if cron.match_day(each)}


def _dates(days: _Days, months: set[int]) -> list[Calendar]:
    weekdays_by_days: dict[frozenset[int], set[int]] = defaultdict(set)
    for weekday in sorted({weekday for _, weekday in days}):
        weekdays_by_days[frozenset(day for day, its_weekday in days if its_weekday == weekday)].add(weekday)
    return [
        {
            "dayOfMonth": _field(days_of_month, range(1, 32)),
            "month": _field({month - 1 for month in months}, _MONTHS),
            "dayOfWeek": _field(weekdays, _WEEKDAYS),
        }
        for days_of_month, weekdays in weekdays_by_days.items()
    ]


def _field(chosen: Collection[int], values: Sequence[int] | Sequence[str]) -> str | list[Any]:
    """`chosen` holds the values themselves if they are numbers, and their indexes if they are names."""
    if len(chosen) == len(values):
        return "*"
    written = {value if isinstance(value, int) else index: value for index, value in enumerate(values)}
    runs = ([written[each] for each in run] for is_chosen, run in groupby(written, chosen.__contains__) if is_chosen)
    return [run[0] if len(run) == 1 else {"start": run[0], "end": run[-1]} for run in runs]
