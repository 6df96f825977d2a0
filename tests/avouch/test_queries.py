"""`pursuant query` and `pursuant diagram`."""

import json
import shutil
import subprocess

import pytest

from pursuant.avouch import diagrams
from pursuant.avouch.queries import query
from pursuant.base.errors import InputError
from tests.avouch.giftcards import FOLDER, ontology
from tests.support import pursuant

THROUGH_TWO = """
    derivedProperties/dead = {of: Card, type: boolean, expr: {not: [{derived: {id: empty, of: {ref: self}}}]}}
    actionTypes/SPEND/conditions/1/expr = {derived: {id: dead, of: {ref: card}}}
"""  # noqa: E501


def test_lists():
    def ids(kind, key="id"):
        return [item[key] for item in query(ontology(), "list", kind)["items"]]

    assert ids("actions", "keys") == [["card:spend", "card:large"], ["card:close"]]
    assert ids("objects") == ["Card", "Charge", "Holder", "Shop"]
    assert ids("links") == ["charge_card", "card_holder", "gift"]
    assert (ids("derived"), ids("gaps")) == (["empty", "busy"], [])
    assert ids("dispositions", "class") == ["rejected", "pending", "applied"]
    assert dict(zip(ids("anchors", "anchor"), ids("anchors", "claims"), strict=True))["10"] == 3
    with pytest.raises(InputError, match='did you mean "actions"'):
        query(ontology(), "list", "action")


def test_a_row_requires_that_no_earlier_row_hits():
    changes = """
        actionTypes/SPEND/conditions/0/expr = {ref: nothing}
        actionTypes/SPEND/decision/rows/1/effects = {emits: [card.spent]}
    """
    action = query(ontology(changes), "action", "SPEND")
    musts = [[(r["condition"], r["must"]) for r in row["requires"]] for row in action["rows"]]
    assert musts == [
        [("open", "fail")],
        [("open", "pass"), ("large", "pass")],
        [("open", "pass"), ("large", "fail")],
    ]
    assert [row["specified"] for row in action["rows"]] == [False, True, True]
    assert [row["blockedBy"] for row in action["rows"]] == [None, "open", "open"]
    assert [row["effects"] and row["effects"]["emits"] for row in action["rows"]] == [
        None,
        ["card.spent"],
        None,
    ]
    assert action["effectsUpperBound"] and action["unanalyzed"][0]["condition"] == "open"


def test_results_objects_and_cites():
    [row] = query(ontology(), "result", "DONE")["rows"]
    assert (row["action"], row["row"], row["effects"]) == ("SPEND", "otherwise", None)
    card = query(ontology(THROUGH_TWO), "object", "Card")
    assert [each["properties"] for each in card["readers"]] == [["Card.state"], ["Card.balance"]]
    assert [each["action"] for each in card["writers"]] == ["SPEND", "CLOSE"]
    assert (card["scope"], card["stateMachine"]["initial"]) == ("tenant", "OPEN")
    assert query(ontology(), "cites", "3")["claims"] == [
        {"path": "/scope/global/0/cite", "quote": "known in every Shop"}
    ]


def test_reads_name_the_first_derived_property_on_the_way():
    found = query(ontology(THROUGH_TWO), "reads", "Card.balance")
    assert found["conditions"] == [
        {"action": "SPEND", "condition": "large", "direct": False, "via": ["dead"], "rows": [1]}
    ]
    assert found["derived"] == [
        {"id": "empty", "direct": True, "via": []},
        {"id": "dead", "direct": False, "via": ["empty"]},
    ]
    assert query(ontology(), "reads", "Charge.amount")["materialized"][0]["id"] == "Card.spent"


def test_writers_are_not_creators():
    amount = query(ontology(), "writes", "Charge.amount")
    assert (amount["writers"], amount["creators"]) == ([], ["SPEND"])
    derived = query(ontology(), "writes", "Card.empty")
    assert derived["writers"] == [{"action": "SPEND", "input": "Card.balance"}]


def test_a_link_shows_strays_and_omissions():
    changes = "actionTypes/CLOSE/edits = []\nactionTypes/SPEND/link_effects/gift = GONE"
    link = query(ontology(changes), "link", "gift")
    assert link["effects"] == [{"action": "CLOSE", "incident": False, "none": "kept"}]
    assert link["missing"] == ["SPEND"]


def test_an_answer_is_stamped_with_its_commit_and_check(tmp_path):
    project = shutil.copytree(FOLDER, tmp_path / "cards")
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add cards"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    done = pursuant("query", "action", "NONE", "-p", project, "--json", "--check")
    envelope = json.loads(done.stdout)
    assert (done.returncode, envelope["avouchQuery"], envelope["result"]) == (1, 1, None)
    stamp = envelope["stamp"]
    assert stamp["ontology"] == stamp["git"]["path"] == "cards/cards.ontology.yaml"
    assert (stamp["git"]["dirty"], stamp["check"]["status"]) == (False, "pass")
    with (project / "cards.ontology.yaml").open("a") as file:
        file.write("# changed\n")
    done = pursuant("query", "result", "DONE", "-p", project)
    assert done.returncode == 0
    assert f"commit: {stamp['git']['commit']} (dirty)\ncheck: not_run\n" in done.stdout
    assert "requires: [open must pass, large must fail]" in done.stdout


def test_the_diagram_of_a_machine():
    assert pursuant("diagram", "Card", "-p", FOLDER).stdout.splitlines() == [
        "stateDiagram-v2",
        "    [*] --> OPEN",
        "    OPEN --> CLOSED : CLOSE",
        "    OPEN --> LAPSED : (out of scope)",
        "    CLOSED --> [*]",
        "    LAPSED --> [*]",
    ]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("end", "end"),
        ("n0", "n0"),
        ('a"]\nclick <b>', "a#34;#93;#10;click #60;b#62;"),
        ("direction LR", "#100;irection LR"),
        ("_a_b_ %%", "#95;a_b#95; #37;#37;"),
    ],
)
def test_names_stay_text_in_a_diagram(name, label):
    data = ontology()
    data["linkTypes"][0] |= {"id": name, "to": name}
    data["stateMachines"]["Card"]["transitions"][0] |= {"to": name, "by": [name]}
    links = diagrams.mermaid(diagrams.links(data))
    assert f'n4["{label}"]' in links and f'Charge -->|"{label} (N:1)"| n4' in links
    machine = diagrams.state_machines(data)["Card"]
    assert f'state "{label}" as n1\n' in diagrams.mermaid(machine)
    assert f"OPEN --> n1 : {label}\n" in diagrams.mermaid(machine)
    assert json.loads(json.dumps(machine.to_dict()))["edges"][0]["actions"] == [name]
