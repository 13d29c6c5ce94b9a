"""Formatting of lists, counts and durations for messages."""

from collections.abc import Sequence

_TIME_UNITS = (("year", 365 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60))


def format_list(items: Sequence[object], max_items: int = 12) -> str:
    """Return `a, b, c`, or `a, b and 40 more` if there are over `max_items`."""
    text = ", ".join(map(str, items[:max_items]))
    return text if len(items) <= max_items else f"{text} and {len(items) - max_items:,} more"


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, with a plural s unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    """Return `seconds` rounded to one unit, such as `3 hours`."""
    for unit, unit_seconds in _TIME_UNITS:
        if seconds >= 1.5 * unit_seconds:
            return f"{round(seconds / unit_seconds):,} {unit}s"
    return "1 second" if seconds < 1.5 else f"{seconds:.0f} seconds"
