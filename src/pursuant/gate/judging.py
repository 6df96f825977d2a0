"""Whether one call may run now. A call, a preview and a shadow are all judged here.

    which operation -> twin? -> policy -> other open versions -> checkpoints -> paused? -> in flight

Nothing here writes. `read_facts` holds no lock; `verdict` runs under `locks`, and asks no source.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from pursuant.gate import holds, turns
from pursuant.gate.as_if_paid import hold_behind
from pursuant.gate.call import Call
from pursuant.gate.consent import Consent
from pursuant.gate.decision import Decision
from pursuant.gate.deployment import Deployment, Neighbour
from pursuant.gate.handoff.guarding import Guarding
from pursuant.gate.handoff.restored import Restored
from pursuant.gate.identity import Identity, identify, reads_to_identify, runs_every_time
from pursuant.gate.naming import digest_of, subject_of
from pursuant.gate.refusals import rejected, wrong_arguments
from pursuant.gate.twins import Respelling, Twin, Twins
from pursuant.gate.ungrouped import Backlog
from pursuant.ledger import approvals, calls, groups, receipts
from pursuant.ledger.batches import Read, fetch_together
from pursuant.ledger.calls import Known
from pursuant.ledger.context import Context, UsedApproval
from pursuant.ledger.database import Ledger
from pursuant.ledger.receipt import Receipt, Status
from pursuant.policy.negative_amounts import negative_argument
from pursuant.policy.policy import Policy
from pursuant.policy.verdict import Verdict

_STATUS: dict[str, Status] = {"allow": "uncertain", "hold": "held", "refuse": "refused"}
_MALFORMED = ("arguments", "unknown_action", "idempotency_key", "negative")


@dataclass(frozen=True)
class Ahead:
    """Operations that the call should wait for, before it reads its facts again."""

    calls: list[Known]


class Judging:
    def __init__(
        self,
        call: Call,
        deployment: Deployment,
        restored: Restored,
        sources: Mapping[str, Any],
        *,
        is_async: bool = False,
    ) -> None:
        self.call, self.deployment, self.restored = call, deployment, restored
        self._sources, self._is_async, self._ledger = sources, is_async, restored.ledger
        self.decision = self._decision(call, deployment.policy)
        with self._ledger.read() as db:
            if this := self.decision.comparison:
                its_receipt = partial(receipts.of_operation, id=this.subject)
                reads: list[Read] = [Ledger.now, *reads_to_identify(this), its_receipt]
                fetch_together(db, [calls.follow_indexes, *reads])
            self._began = self._ledger.now(db)
            self.identity = self._identify(db)
            repeated = self.identity.earlier if self.identity.is_repeat else None
            self.first_receipt = receipts.of_operation(db, repeated.id) if repeated else None
        self.operation = (
            self.identity.earlier.id if self.identity.earlier else self.identity.subject
        )
        if self.decision.action and runs_every_time(call, self.decision.action):
            self.operation += f"_{secrets.token_hex(6)}"
        self.guard = Guarding(restored, self.decision, self.identity)
        self.consent = Consent()
        self.twin: Twin | None = None  # that the call is held for
        self.respelling: Respelling | None = None  # likewise
        self.records: list[str] = []  # the terms of those that it draws on
        self._finding: list[str] = []  # those, and the terms of the arguments that name them
        self._elsewhere: dict[str, Decision] = {}  # by the version of another open gate

    def _decision(self, call: Call, policy: Policy) -> Decision:
        context = (self.deployment, self._ledger, self._sources)
        return Decision(call, policy, *context, is_async=self._is_async)

    def _identify(self, db: Connection) -> Identity:
        if this := self.decision.comparison:
            return identify(db, this, self.decision.now)
        return Identity(subject_of(self.call, None), digest_of(self.call, None))

    @property
    def _only_reads(self) -> bool:
        return bool(self.decision.action and self.decision.action.changes_nothing)

    def _conceals(self, verdict: Verdict) -> bool:
        return self.decision.action is not None and self.decision.action.conceals(verdict)

    # With no lock held

    @property
    def backlogs(self) -> Iterator[Backlog]:
        """Of the totals that it reads, in any open version. Work them off before `read_facts`."""
        deployment = self.deployment
        for policy in filter(None, (deployment.policy, *(x.policy for x in deployment.neighbours))):
            action = policy.actions.get(deployment.name_now(self.call.action, policy))
            for total in action.execution.totals.values() if action else ():
                if total.grouping:
                    context = (policy, deployment, self.restored, self.call.scope)
                    yield Backlog(total, total.grouping, *context)

    def read_facts(self) -> None:
        if self.identity.is_conflict or self.call.mistake:
            return
        self.decision.read_facts()
        self.records = turns.terms_of(self.decision)
        for neighbour in self.deployment.neighbours:
            if theirs := self._decision_of(neighbour):
                theirs.read_facts()
                self.records += turns.terms_of(theirs)
        self._finding = self.records + turns.naming_terms(self.decision, self.records)

    def _decision_of(self, neighbour: Neighbour) -> Decision | None:
        """Made once, so that it keeps its facts when `read_facts` is started again."""
        version, policy = neighbour.node.version, neighbour.policy
        if policy and version not in self._elsewhere:
            call = replace(self.call, action=self.deployment.name_now(self.call.action, policy))
            if (theirs := self._decision(call, policy)).action:
                theirs.facts.share(self.decision.facts)
                self._elsewhere[version] = theirs
        return self._elsewhere.get(version)

    @property
    def locks(self) -> list[str]:
        identity, decisions = self.identity, (self.decision, *self._elsewhere.values())
        subjects = [identity.subject, *(subject for subject, _ in identity.others)]
        by_policies = [lock for each in decisions for lock in each.locks]
        return [*subjects, *by_policies, *self.records, *self.guard.locks]

    # Under the locks

    def reads(self) -> Iterator[Read]:
        """What `verdict` and the checks before it ask of the ledger, for a call like most."""
        identity, decision = self.identity, self.decision
        yield from (calls.follow_indexes, Ledger.now, self.guard.is_current, *decision.reads)
        yield partial(approvals.for_call, subject=identity.subject, digest=identity.digest)
        yield partial(calls.in_flight, terms=self._finding, since=self._began)
        if this := decision.comparison:
            yield from reads_to_identify(this)
            yield from self._twins(decision).reads(decision.counted_in)

    def is_same_call(self, db: Connection) -> bool:
        """False if another caller got there while the facts were read."""
        before, self.identity = self.identity, self._identify(db)
        return self.identity == before

    def verdict(self, db: Connection, *, may_wait: bool) -> Verdict | Ahead:
        call, decision, identity = self.call, self.decision, self.identity
        now = self._ledger.clock()  # a window may have closed while the facts were read
        for each in (decision, *self._elsewhere.values()):
            each.set_time(now)
        if identity.is_conflict and identity.earlier:
            # "Already paid" would not be true of a call whose lower amount was.
            if lowering := Consent.of(db, decision, identity, self.operation).lowering:
                return rejected(Verdict("refuse"), lowering)
            by_key = call.key is not None and not decision.execution.once
            return holds.conflict(call, identity.earlier, now, by_key=by_key)
        if call.mistake:
            return wrong_arguments(call, call.mistake)
        if may_wait and any(x.is_behind(db) for x in (decision, *self._elsewhere.values())):
            return Ahead([])
        if self.guard.bearing:
            self.guard.review_now()

        self.consent = Consent.of(db, decision, identity, self.operation)
        verdict = decision.confirm(db, [each.need for each in self.consent.by_person])
        if verdict.reason in _MALFORMED or verdict.result == "INVALID_BINDING":
            return verdict
        if self._conceals(verdict):
            return verdict
        if rejection := self.consent.rejection:
            is_refused = verdict.verdict == "refuse" and not rejection.instead
            return verdict if is_refused else rejected(verdict, rejection)

        # Before the rules, as repeats are: the facts may show the payment, and so refuse its retry.
        if not identity.is_repeat and (doubt := self._as_a_duplicate(db, may_wait)):
            return doubt

        if verdict.verdict != "refuse" and not self._only_reads:
            verdict = self._after_an_edit(db) or verdict
        if verdict.verdict == "allow":
            verdict = self._by_other_versions(db) or self._by_doubtful_payments() or verdict
        if verdict.verdict == "allow" and not self._only_reads:
            verdict = self._by_its_sign() or self._by_a_rejection(db) or verdict
        verdict = self.guard.restrict(verdict, self.consent.rules)
        if self.deployment.is_paused(call.action, call.actor.id, call.scope):
            return holds.paused(verdict)
        if verdict.verdict == "allow" and self.records:
            return self._after_those_ahead(db, may_wait) or verdict
        return verdict

    def _as_a_duplicate(self, db: Connection, may_wait: bool) -> Verdict | Ahead | None:
        twin, respelling = self._twin(db), self._respelling(db)
        if not (twin or respelling):
            return None
        if twin and twin.by_key and may_wait and twin.earlier.may_be_running(self._ledger.now(db)):
            return Ahead([twin.earlier])
        if self.guard.restrict(Verdict("allow"), self.consent.rules).verdict == "refuse":
            return None
        self.twin, self.respelling = twin, respelling
        return holds.duplicate(twin, respelling, self.decision.now)

    def _respelling(self, db: Connection) -> Respelling | None:
        """The limits of every open version count."""
        if holds.SPELLING in self.consent.rules:
            return None
        for each in (self.decision, *self._elsewhere.values()):
            for found in self._twins(each).respellings(db, each.counted_in) if each.action else ():
                return found
            for total in each.counted_in:
                if group := each.group_in(total):
                    for found in self._twins(each).respelt_groups(db, total, group):
                        return found
        return None

    def _twins(self, by: Decision) -> Twins:
        assert by.comparison is not None
        return Twins(by.comparison, self.identity, self.deployment, by.looks_back_from)

    def _twin(self, db: Connection) -> Twin | None:
        this = self.decision.comparison
        if this is None or holds.DUPLICATE in self.consent.rules:
            return None
        for twin in self._twins(self.decision).find(db):
            if twin.earlier.operation_id != self.operation:
                return twin
        # A version with another `once` may take it for an operation that has started.
        for theirs in self._elsewhere.values():
            found = identify(db, theirs.comparison or this, theirs.now).earlier
            earlier = found and calls.get(db, found.receipt_id)
            if earlier and earlier.is_counted and earlier.operation_id != self.operation:
                return Twin(earlier)
        return None

    def _after_an_edit(self, db: Connection) -> Verdict | None:
        """A rename or a restore may have hidden an earlier payment of this call."""
        if gone := self.deployment.renamed_from(db, self.call.action):
            return holds.renamed(self.call, gone)
        action, is_limited = self.decision.action, bool(self.decision.counted_in)
        may_repeat = action and runs_every_time(self.call, action) and not is_limited
        if self.deployment.restored_at and not (may_repeat or holds.RESTORED in self.consent.rules):
            return holds.restored()
        return None

    def _by_other_versions(self, db: Connection) -> Verdict | None:
        for neighbour in self.deployment.neighbours:
            if neighbour.policy is None and not self._only_reads:
                return holds.other_version(neighbour, None)
            if theirs := self._elsewhere.get(neighbour.node.version):
                verdict = theirs.confirm(db, self.decision.inputs.approved)
                if verdict.verdict != "allow":
                    return holds.other_version(neighbour, verdict)
        return None

    def _by_doubtful_payments(self) -> Verdict | None:
        """Those that may count towards a total. A person says whether they do."""
        handed, renamed = self.decision.if_all_handed, self.decision.if_renamed
        if handed and handed.verdict != "allow" and holds.HANDED not in self.consent.rules:
            return holds.handed(handed, self.restored.lift_keys(self.call.action))
        if renamed and renamed.verdict != "allow" and holds.RENAMED not in self.consent.rules:
            return holds.renamed_argument(renamed)
        for each in (self.decision, *self._elsewhere.values()):
            verdict = each.if_ungrouped
            if verdict and verdict.verdict != "allow" and holds.UNGROUPED not in self.consent.rules:
                return holds.ungrouped(verdict)
        return None

    def _by_its_sign(self) -> Verdict | None:
        """The policy refuses a negative amount only where it knows which number that is."""
        if self.decision.amount is not None or self.decision.execution.signed:
            return None
        argument = negative_argument(self.call.arguments)
        if argument is None or holds.NEGATIVE in self.consent.rules:
            return None
        return holds.negative(self.call, argument)

    def _by_a_rejection(self, db: Connection) -> Verdict | None:
        """Rewording does not undo a person's no, though no rule asks for a person any more."""
        if self.consent.approved or self.identity.is_repeat or not self.decision.comparison:
            return None
        earlier = self._twins(self.decision).rejected(db)
        return holds.like_a_rejected_call(earlier, self.decision.now) if earlier else None

    def _after_those_ahead(self, db: Connection, may_wait: bool) -> Verdict | Ahead | None:
        found, now = calls.in_flight(db, self._finding, self._began), self._ledger.now(db)
        ahead = [each for each in found if each.is_counted and each.may_be_of(self.call.scope)]
        ahead = [each for each in ahead if not (self._is_this_call(each) or self._is_read(each))]
        if may_wait and any(each.state == "done" or each.may_be_running(now) for each in ahead):
            return Ahead(ahead)
        for decision in (self.decision, *self._elsewhere.values()) if ahead else ():
            if hold := hold_behind(db, decision, ahead):
                return hold
        return None

    def _is_read(self, other: Known) -> bool:
        action = self.deployment.policy.actions.get(other.action)
        return action is not None and action.changes_nothing

    def _is_this_call(self, other: Known) -> bool:
        """Its own operation, or an earlier run of a repeatable call with no amount."""
        this = self.decision.comparison
        if this and this.execution.repeatable and self.decision.amount is None:
            return this.is_of_this_action(other) and this.has_equal_arguments(other)
        return other.operation_id == self.operation

    # Afterwards

    def save_sums(self, db: Connection) -> None:
        for each in (self.decision, *self._elsewhere.values()):
            each.save_sums(db)

    @property
    def keys(self) -> groups.Keys:
        """For every open version, so that none has to group the call later."""
        decisions = (self.decision, *self._elsewhere.values())
        return {id: key for each in decisions for id, key in each.keys.items()}

    def receipt(self, verdict: Verdict, *, claimed: bool = False) -> Receipt:
        """An allowed call is uncertain until its tool has reported."""
        call, decision, identity = self.call, self.decision, self.identity
        overruled, earlier = decision.decided is not verdict, None
        if doubt := self.twin or self.respelling:
            earlier = None if doubt.earlier.is_from_elsewhere else doubt.earlier.receipt_id
        elif identity.is_conflict and identity.earlier:
            earlier = identity.earlier.receipt_id
        context = Context(
            identity.subject,
            identity.digest,
            call.key,
            call.scope,
            [UsedApproval(*each.need, each.by) for each in self.consent.by_person],
            self.guard.checkpoints_seen(),
            self.guard.settings(),
            overruled=overruled,
            decided=decision.decided.to_dict() if overruled and decision.decided else None,
            earlier=earlier,
            claimed=claimed,
        )
        return Receipt(
            receipts.new_id(),
            _STATUS[verdict.verdict],
            call.action,
            call.arguments,
            call.actor,
            call.case,
            decision.now,
            verdict,
            decision.policy.version,
            self.operation if verdict.verdict == "allow" else None,
            None if self._conceals(verdict) else decision.amount,
            facts=decision.facts.to_list(),
            context=context,
        )
