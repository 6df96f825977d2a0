"""Moments in time. Inside Pursuant every one is an aware `datetime` in UTC."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

from pursuant.base.errors import bad_input

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OFFSET = re.compile(r"([+-])([01][0-9]|2[0-3]):([0-5][0-9])")


def utc_now() -> datetime:
    return datetime.now(UTC)


def moment(value: object, zone: tzinfo | None = None) -> datetime:
    """From a datetime, RFC 3339 text or epoch milliseconds. Raises `ValueError`.

    A time with no offset is read in `zone`, and is an error without one.
    """
    if type(value) is datetime and value.tzinfo is UTC:
        return value
    try:
        if isinstance(value, str):
            parsed = _parse(value)
        elif isinstance(value, datetime):
            parsed = value
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return EPOCH + timedelta(microseconds=round(value * 1000))
        else:
            raise ValueError(f"{value!r:.60} is not a time")
        if parsed.tzinfo is UTC:
            return parsed
        if parsed.tzinfo is None:
            if zone is None:
                raise ValueError(f'"{value}" has no time zone')
            parsed = parsed.replace(tzinfo=zone)
        return parsed.astimezone(UTC)
    except ArithmeticError:
        raise ValueError(f"{value!r:.60} is out of range for a time") from None


def read_now(value: object, name: str = "now", *, early: bool = False) -> datetime:
    """The time of a call. Raises `InputError`.

    Today's epoch seconds, read as milliseconds, are in the early 1970s, when no window has closed
    yet. Such a number is refused unless `early` times are expected.
    """
    try:
        when = moment(value)
    except ValueError as error:
        raise bad_input("bad-call", f"{name}: {error}") from None
    if not early and isinstance(value, int | float | Decimal) and 10**9 <= value < 10**11:
        message = f"{name}: {value} looks like epoch seconds, and a number is read as milliseconds"
        help = "multiply it by 1000, or give a time such as 2026-10-31T12:00:00Z"
        raise bad_input("bad-call", message, help=help)
    return when


def _parse(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        try:
            return datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z"))
        except ValueError:
            raise ValueError(f'"{text:.60}" is not a time like 2026-10-31T12:00:00Z') from None


@lru_cache(maxsize=256)
def zone_named(name: str) -> tzinfo:
    """An IANA zone, or an offset like -05:00. Raises `ValueError`."""
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-size if offset[1] == "-" else size)
    try:
        return ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        raise ValueError(f'"{name:.60}" is not a time zone') from None


def stamp(when: datetime) -> str:
    """RFC 3339, in UTC."""
    return when.astimezone(UTC).isoformat().replace("+00:00", "Z")
