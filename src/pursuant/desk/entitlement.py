"""What the refund of a period does to the team's plan, and how a failed refund undoes it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from pursuant.desk.books import AnyRow, Books, is_id, needed
from pursuant.desk.quota import Quota, change_team, set_used
from pursuant.desk.records import Team
from pursuant.desk.schema import period_requests, periods, teams

OVER_LIMIT = "over_limit"
_OVER_LIMIT_ANSWERS = ("block_until_anniversary", "reset_count", "keep_plan_until_anniversary")


def running_period(db: Connection, team_id: str, now: datetime) -> AnyRow | None:
    query = select(periods).where(periods.c.starts_at <= now, periods.c.ends_at > now)
    latest = query.filter_by(team_id=team_id).order_by(periods.c.starts_at.desc())
    return db.execute(latest).first() if is_id(team_id) else None


class Entitlement:
    """A request's `entitlement` is empty, then perhaps "waiting" for an answer, then "changed"."""

    def __init__(self, books: Books, quota: Quota) -> None:
        self.books, self.quota = books, quota

    def follow(self, db: Connection, payout: AnyRow, answers: Mapping[str, Any]) -> None:
        request = needed(db, period_requests, payout.request_id)
        period = needed(db, periods, request.period_id)
        early = payout.terms["timing"].startswith("on_request")
        if payout.status == "failed":
            if request.entitlement == "changed":
                self._restore(db, period, payout)
            state = None
        elif request.entitlement != "changed" and (early or payout.status == "succeeded"):
            state = "changed" if self._change(db, period, payout, answers) else "waiting"
            if state == "waiting" != request.entitlement:
                self._tell(db, "EntitlementWaiting", payout, question=OVER_LIMIT)
        else:
            return
        db.execute(period_requests.update().filter_by(id=request.id).values(entitlement=state))

    def _change(
        self, db: Connection, period: AnyRow, payout: AnyRow, answers: Mapping[str, Any]
    ) -> bool:
        now, row = self.books.now(), needed(db, teams, period.team_id)
        team, plan = self.quota.standing(row, now), payout.terms["plan_after"]
        running = running_period(db, team.id, now)
        if running == period:  # or else its plan rests on another period, or on none
            if plan == "drop_to_free" and team.exports_used > self.quota.free:
                # It can pass the limit while the refund settles, before anyone has been asked.
                plan = answers.get(OVER_LIMIT)
                if plan not in _OVER_LIMIT_ANSWERS:
                    return False
            _change_plan(db, team, plan, period, row, now)
        if payout.terms["cancels"] and running in (period, None):  # it has not paid again since
            change_team(db, team.id, renews=False)
        self._tell(db, "EntitlementChanged", payout)
        return True

    def _restore(self, db: Connection, period: AnyRow, payout: AnyRow) -> None:
        row = needed(db, teams, period.team_id)
        renews = row.renews or (payout.terms["cancels"] and payout.terms["renewed"])
        paid_until = max(row.paid_until, period.ends_at)
        change_team(db, row.id, paid_until=paid_until, stopped_until=None, renews=renews)
        self._tell(db, "EntitlementRestored", payout)

    def _tell(self, db: Connection, event: str, payout: AnyRow, **more: str) -> None:
        team = self.quota.standing(needed(db, teams, payout.customer_id), self.books.now())
        self.books.emit(
            db, event, payout.case_id, request_id=payout.request_id, team=team.to_dict(), **more
        )


def _change_plan(
    db: Connection, team: Team, plan: Any, period: AnyRow, row: AnyRow, now: datetime
) -> None:
    at_once = plan in ("drop_to_free", "block_until_anniversary", "reset_count")
    ends = now if at_once else min(team.anniversary, period.ends_at)
    change_team(db, team.id, paid_until=min(row.paid_until, ends))
    if plan == "reset_count":
        set_used(db, team, 0)
    if plan == "keep_plan_without_exports":
        change_team(db, team.id, stopped_until=ends)
