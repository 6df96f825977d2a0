"""A team's plan and its export quota. Nothing here is about money."""

from __future__ import annotations

import calendar
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from pursuant.desk.books import AnyRow
from pursuant.desk.records import Team
from pursuant.desk.schema import teams


@dataclass(frozen=True)
class Quota:
    """The exports that each plan includes, from one monthly anniversary to the next."""

    free: int
    team: int

    def standing(self, row: AnyRow, now: datetime) -> Team:
        paid = now < row.paid_until
        used = row.exports_used if now < row.counted_until else 0
        stopped = row.stopped_until is not None and now < row.stopped_until
        left = 0 if stopped else max((self.team if paid else self.free) - used, 0)
        anniversary = next_anniversary(row.anchored_at, now)
        return Team(row.id, "team" if paid else "free", row.renews, used, left, anniversary)

    def use(self, db: Connection, row: AnyRow, count: int, now: datetime) -> bool:
        team = self.standing(row, now)
        if count <= team.exports_left:
            set_used(db, team, team.exports_used + count)
        return count <= team.exports_left

    def return_unit(self, db: Connection, row: AnyRow, now: datetime) -> None:
        team = self.standing(row, now)
        set_used(db, team, max(team.exports_used - 1, 0))


def set_used(db: Connection, team: Team, count: int) -> None:
    change_team(db, team.id, exports_used=count, counted_until=team.anniversary)


def change_team(db: Connection, id: str, **columns: Any) -> None:
    db.execute(teams.update().filter_by(id=id).values(columns))


def next_anniversary(anchor: datetime, after: datetime) -> datetime:
    """A month that is too short for the anchor's day uses its last."""
    month = after.year * 12 + after.month - 1
    found = _in_month(anchor, month)
    return found if found > after else _in_month(anchor, month + 1)


def last_anniversary(anchor: datetime, by: datetime) -> datetime:
    month = by.year * 12 + by.month - 1
    found = _in_month(anchor, month)
    return found if found <= by else _in_month(anchor, month - 1)


def _in_month(anchor: datetime, months: int) -> datetime:
    year, month = months // 12, months % 12 + 1
    return anchor.replace(year, month, min(anchor.day, calendar.monthrange(year, month)[1]))
