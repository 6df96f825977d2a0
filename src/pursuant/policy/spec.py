"""The keys of `pursuant.yaml`. The loader and the schema for editors both use these models."""

from __future__ import annotations

from datetime import date
from typing import Annotated, Any, ClassVar, Literal

from pursuant.base.clock import zone_named
from pursuant.base.errors import bad_input
from pursuant.base.models import Either, Many, Model, Names, Rule, Section, Text, Written
from pursuant.base.periods import WEEKDAYS, Calendar
from pursuant.base.shape_errors import fault, unexpected
from pursuant.policy.questions.model import DEFAULT_DECIDER
from pursuant.sources.cites import Cite

_SCALAR = ["string", "number", "boolean"]
IS_EXPRESSION = Rule(
    lambda value: value is not None and not isinstance(value, dict | list),
    "an expression",
    {"type": _SCALAR},
    help="quote it: YAML reads a leading [ or { as its own",
)


def _editors_expect(**json: Any) -> Rule:
    """For a value that the loader checks later, when it knows more."""
    return Rule(lambda _: True, "", json)


def _list_or_mapping(value: Any) -> str:
    return "mapping" if isinstance(value, dict) else "other"


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise unexpected("a date such as 2026-12-25") from None


def _zone(name: str) -> str:
    try:
        zone_named(name)
    except ValueError:
        raise unexpected("a time zone such as Europe/Paris") from None
    return name


Day = Annotated[date, Written(Text), _day]
Zone = Annotated[Text, _zone, "The time zone in which days begin. By default, UTC."]
Prose = Annotated[Text, str.strip]
Expression = Annotated[str, Written(Any), IS_EXPRESSION, str]  # YAML reads `500` before we do
Value = Annotated[Any, _editors_expect(type=_SCALAR)]
Lets = Annotated[
    Section[Annotated[Any, _editors_expect(type=[*_SCALAR, "object"])]],
    "Named expressions and tables, or {value, cite}. A name may have parameters: status(leg).",
]
ArgumentType = Annotated[
    Any,
    _editors_expect(type=["string", "array", "object"], examples=["text", "number", "money"]),
    "text, number, integer, boolean, time, date, money, list, record, any, a | b, [type] or"
    " {field: type}. A final ? makes it optional.",
]
RecordFields = Annotated[
    Any,
    _editors_expect(type=["object", "array"]),
    "The fields of each record, with their types as in args. A rule can read no others.",
]


class CiteSpec(Model):
    """A passage of a document."""

    doc: Annotated[Text, "name#anchor, or name for a whole document. See `pursuant sources`."]
    quote: Annotated[Prose, "The document's own words, in double quotes."]

    def as_cite(self) -> Cite:
        return Cite(self.doc, self.quote, self.place("quote"), self.source.comment_after("quote"))


Cites = Annotated[
    tuple[Cite, ...],
    Written(Many[CiteSpec]),
    lambda cites: tuple(cite.as_cite() for cite in cites),
    "The passages that say so.",
]


AsOf = Annotated[Expression, "The time or date that is compared with the dates. By default, now."]


class CitedValueSpec(Model):
    """An expression or a table, with the passage that gives it."""

    value: Any
    cite: Cites


class ChangeSpec(CitedValueSpec):
    """What a let is from a date."""

    from_: Day


class LetSpec(CitedValueSpec):
    """A let that has its own cite, and may change on a date."""

    changes: Many[ChangeSpec] = Many()
    as_of: AsOf = "now"
    zone: Zone = "UTC"

    def check(self) -> None:
        days = [change.from_ for change in self.changes]
        if days != sorted(set(days)):
            raise fault("wrong-type", "must list its changes by date, oldest first", at="changes")
        _forbid_without_dates(self, bool(days))


def _forbid_without_dates(spec: Model, has_dates: bool) -> None:
    for key in () if has_dates else ("as_of", "zone"):
        if key in spec.source:
            raise fault("conflicting-keys", f'has "{key}", and no date to use it for', at=key)


class ReadingSpec(Model):
    """An answer that the documents support."""

    value: Annotated[Value, "The answer."]
    cite: Cites = ()


class QuestionSpec(Model):
    """Something that the documents leave open."""

    ask: Annotated[Prose, "The question, as a person is asked it."] = ""
    by: Annotated[Text, "The key that may answer."] = DEFAULT_DECIDER
    readings: Annotated[
        Many[Annotated[Any, Either(_list_or_mapping, {"mapping": ReadingSpec, "other": Value})]],
        "The answers that the documents support.",
    ] = Many()
    type: Annotated[
        Literal["boolean", "number", "text", "integer"] | None, "The kind of answer."
    ] = None
    options: Annotated[
        Section[str] | Many[Any],
        Either(
            _list_or_mapping,
            {"mapping": Section[Literal["release", "refuse"]], "other": Many[Value]},
        ),
        "The only answers that are accepted. A mapping says what each does to the held calls.",
    ] = Many()
    blocks: Annotated[Names, "Actions that are held until it is answered."] = Many()
    if_no: Annotated[
        Literal["refuse", "allow"],
        "With allow, every answer releases the calls that it holds. By default, a no refuses them.",
    ] = "refuse"
    cite: Cites = ()
    gap: Annotated[Names, "The ontology's gaps that it stands for."] = Many()
    row: Annotated[Prose, "Its row in the register."] = ""
    after: Annotated[
        Section[Annotated[Many[Value], Rule(len, "an answer, or a list of answers")]],
        "It arises only once these questions have one of these answers.",
    ] = Section()


_RULE_KINDS = ("refuse", "approval", "hold")
_KIND_OF_KEY = {"conceal": "refuse", "by": "approval", "people": "approval", "question": "hold"}
_IS_PEOPLE = Rule(
    lambda count: type(count) is int and 1 <= count <= 10,
    "a whole number from 1 to 10",
    {"type": "integer", "minimum": 1, "maximum": 10},
)
_KEY_NEEDED = {"approval": "by", "hold": "question"}


class RuleSpec(Model):
    """One of refuse, approval and hold, with the passage that says so."""

    refuse: Annotated[Expression, "Refuse the call when this is true."] = ""
    approval: Annotated[Expression, "Hold the call for an approval when this is true."] = ""
    hold: Annotated[Expression, "Hold the call for an answer when this is true."] = ""
    by: Annotated[Text, "The key that may approve."] = ""
    people: Annotated[int, Written(Any), _IS_PEOPLE, "How many different people must approve."] = 1
    question: Annotated[Text, "The question that the call waits for."] = ""
    cite: Cites = ()
    message: Annotated[
        Prose, "What the caller is told in place of the quote. {{ expression }} shows a value."
    ] = ""
    from_: Annotated[Day | None, "The first day on which it applies."] = None
    until: Annotated[Day | None, "The last day on which it applies."] = None
    as_of: AsOf = "now"
    zone: Zone = "UTC"
    conceal: Annotated[
        bool, "While this rule refuses, or may, the caller is told of nothing else."
    ] = False

    json_extra: ClassVar = {
        "required": ["cite"],
        "oneOf": [{"required": [kind]} for kind in _RULE_KINDS],
        "dependencies": {key: [other] for key, other in (_KIND_OF_KEY | _KEY_NEEDED).items()},
    }

    @property
    def kind(self) -> str:
        return next(kind for kind in _RULE_KINDS if kind in self.source)

    def check(self) -> None:
        if (kinds := sum(kind in self.source for kind in _RULE_KINDS)) != 1:
            code = "conflicting-keys" if kinds else "missing-key"
            raise fault(code, "needs exactly one of refuse, approval and hold")
        for key, kind in _KIND_OF_KEY.items():
            if key in self.source and kind != self.kind:
                raise fault("unknown-key", f'has "{key}", which only {kind} rules take', at=key)
        if (needed := _KEY_NEEDED.get(self.kind)) and needed not in self.source:
            raise fault("missing-key", f'needs "{needed}"')
        if self.from_ and self.until and self.until < self.from_:
            raise fault("conflicting-keys", "ends before it begins", at="until")
        _forbid_without_dates(self, bool(self.from_ or self.until))


class SharedRuleSpec(RuleSpec):
    """A rule of several actions, or of tools under pass."""

    for_: Annotated[Names, Rule(len, "an action, or a list of actions"), "Those that it is for."]

    json_extra: ClassVar = {**RuleSpec.json_extra, "required": ["for", "cite"]}


class TotalSpec(Model):
    """A sum over earlier operations."""

    per: Annotated[Names, "Arguments, lets, actor.id, case or amount.currency."] = Many()
    within: Annotated[Text, "A rolling window, such as days(1)."] = ""
    each: Annotated[
        Literal["day", "week", "month", "year"] | None, "It starts again with each of these."
    ] = None
    zone: Zone = "UTC"
    of: Annotated[Names, "The actions that count. By default, this one."] = Many()

    def check(self) -> None:
        if self.each and self.within:
            raise fault("conflicting-keys", 'cannot have both "each" and "within"', at="each")
        if "zone" in self.source and not self.each:
            raise fault("conflicting-keys", 'has "zone", which needs "each"', at="zone")


class EarlierSpec(Model):
    """Calls that have run, with their results."""

    of: Annotated[Names, Rule(len, "an action, or a list of actions"), "Their actions."]
    per: Annotated[
        Names | None, "What they share with this call: arguments, actor.id or case (the default)."
    ] = None
    within: Annotated[Text, "How long ago they may have started, such as hours(1)."] = ""


Earlier = Annotated[Section[EarlierSpec], "Lists of calls that rules read as earlier.ID."]


SHORT_FORM_KEYS = ("args", "let", "rules", "earlier")
ONTOLOGY_KEYS = ("runs", "conditions", "permission", "effects")


class ActionSpec(Model):
    """A tool that changes something."""

    args: Annotated[
        dict[str, ArgumentType] | None, "The arguments and their types. Any other is refused."
    ] = None
    let: Lets = Section()
    rules: Annotated[Section[RuleSpec], "The rules, by id."] = Section()
    otherwise: Annotated[
        Literal["allow", "refuse", "hold"] | None,
        "The verdict when no rule stops the call. By default, hold.",
    ] = None

    once: Annotated[Names, "The arguments that make two calls the same operation."] = Many()
    repeatable: Annotated[bool, "Running it again is harmless."] = False
    remarks: Annotated[
        Names | None, "The arguments that never make two calls different, such as a note."
    ] = None
    duplicates_within: Annotated[
        Text, "How long a similar call is held as a duplicate. By default, days(1)."
    ] = ""
    was: Annotated[Names, "Its earlier name, or [] if it is new."] = Many()
    amount: Annotated[Expression | None, "The number or money that a call moves."] = None
    signed: Annotated[bool | None, "Its amount may be negative."] = None
    totals: Annotated[Section[TotalSpec], "Sums that rules read as totals.ID."] = Section()
    earlier: Earlier = Section()
    never: Annotated[
        Section[Expression], "Promises, by id: `pursuant prove` shows that no such call runs alone."
    ] = Section()

    runs: Annotated[Names | None, "Avouch: the results that run the tool."] = None
    conditions: Annotated[
        Section[Expression], "Avouch: expressions for the conditions that the ontology leaves open."
    ] = Section()
    permission: Annotated[
        Expression | None, "Avouch: the permission, where the ontology leaves it open."
    ] = None
    effects: Annotated[
        Section[Expression], "Avouch: when each unspecified link effect matters."
    ] = Section()

    def check(self) -> None:
        if "once" in self.source and not self.once:
            help = "list the arguments that identify an operation, or remove it"
            raise fault("wrong-type", 'has an empty "once"', help, at="once")
        if self.once and self.repeatable:
            raise fault("conflicting-keys", "cannot be both once and repeatable", at="repeatable")

    def forbid(self, keys: tuple[str, ...], action: str, why: str) -> None:
        """The loader knows which form the action has, and so which keys it cannot take."""
        for key in keys:
            if key in self.source:
                message = f'action {action} has an unknown key "{key}"'
                raise bad_input("unknown-key", message, self.key_place(key), why)


class ReservedSpec(Model):
    """A word that names may use for one meaning only."""

    means: Annotated[Prose, "Its one meaning."]
    only: Annotated[Names, "Patterns for the names that have that meaning."] = Many()
    instead: Annotated[Text, "The word to use elsewhere."] = ""


_IS_ONE = Rule(lambda version: version == 1 and version is not True, "1", {"const": 1})
Sources = Annotated[
    Section[Text], "The documents, by the name that cites use: Markdown, HTML, DOCX, PDF or text."
]


_IS_WEEKDAY = Rule(lambda name: name.lower() in WEEKDAYS, "the name of a day, such as friday")
_Weekend = Annotated[
    Many[Annotated[Text, _IS_WEEKDAY]],
    Rule(lambda days: len(days) < len(WEEKDAYS), "fewer than seven days"),
]


class ProjectSpec(Model):
    """The keys that decide calls."""

    version: Annotated[Any, _IS_ONE, "Always 1."]
    sources: Sources = Section()
    register: Annotated[Text, "The Markdown file that answers are written to."] = ""
    avouch: Annotated[Text, "An Avouch ontology whose actions join these."] = ""
    questions: Annotated[Section[QuestionSpec], "What the documents leave open, by id."] = Section()
    holidays: Annotated[
        Many[Day] | None,
        "The dates that are not business days, for every year that rules count in.",
    ] = None
    weekend: Annotated[
        _Weekend,
        "The days of the week that are not business days. By default, saturday and sunday.",
    ] = Many(WEEKDAYS[5:])
    let: Lets = Section()
    earlier: Earlier = Section()
    rules: Annotated[Section[SharedRuleSpec], "Rules that actions share, by id."] = Section()
    actions: Annotated[
        Section[ActionSpec],
        "The tools that change something. A tool in neither this nor pass is refused.",
    ] = Section()
    pass_: Annotated[Names, "Tools that change nothing. They run unless a rule is for them."] = (
        Many()
    )
    fixed: Annotated[Names, "What no call changes: a fact source, or SOURCE.FIELD."] = Many()

    # Whoever uses one of these checks it, with `read`: a mistake in it must not stop a stored
    # version from being replayed. `templates/schema.py` lists their models.
    reserved: Any = None
    evidence: Any = None
    app: Any = None
    facts: Any = None
    webhooks: Any = None
    console: Any = None
    notify: Any = None
    worker: Any = None
    sign_in: Any = None
    retention: Any = None
    desk: Any = None
    provider: Any = None
    mcp: Any = None
    handoff: Any = None

    @property
    def calendar(self) -> Calendar | None:
        """None until the project says what its holidays are, if only that it has none."""
        if self.holidays is None:
            return None
        weekend = frozenset(WEEKDAYS.index(name.lower()) for name in self.weekend)
        return Calendar(frozenset(self.holidays), weekend)
