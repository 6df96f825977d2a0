"""The format's public test data, and its public schema as an oracle."""

import json
from importlib.util import find_spec

import pytest

from pursuant.checkpoint import dumps, load, validate
from pursuant.checkpoint.findings import pointer
from tests.checkpoint.documents import GONE, changed, full


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "conformance" / "opencheckpoint"


def test_every_public_case_gives_its_result_and_exact_codes(folder):
    cases = json.loads((folder / "manifest.json").read_text())["cases"]
    assert len(cases) == 45
    for case in cases:
        written, expect = (folder / case["file"]).read_bytes(), case["expect"]
        parent = (folder / case["parent"]).read_bytes() if "parent" in case else None
        report = validate(written, parent=parent)
        assert report.result == expect["result"], case["id"]
        assert [each.code for each in report.warnings] == expect.get("warnings", []), case["id"]
        if report.result != "schema":
            assert [each.code for each in report.errors] == expect.get("errors", []), case["id"]
        if report.valid:
            assert json.loads(dumps(load(written))) == json.loads(written)
            assert validate(written, parent=parent, strict=True).valid, case["id"]


def walk(value, at=""):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for name, item in items:
        yield at + pointer(name), item
        if isinstance(item, dict | list) and name != "extensions":
            yield from walk(item, at + pointer(name))


def enums(schema):
    return [item for at, item in walk(schema) if at.endswith("/enum")]


def mutations(document, schema):
    words = enums(schema)
    for at, value in walk(document):
        others = [GONE, None, True, 1, "", [], {}]
        if isinstance(value, str):
            others += ["A b", "x" * 128, "x" * 129, "é" * 257, "é" * 4096, "x" * 4097, "x" * 16385]
            others += sorted({word for each in words if value in each for word in each})
        elif isinstance(value, list):
            others.append(value + value)
        elif isinstance(value, dict):
            others += [value | {name: {}} for name in ("extra", "extensions", "a.b", "A.b", "a.b/")]
        else:
            others += [-1, 2.0, 2.5, 1e30]
        for other in others:
            yield at, other


def only(document, at):
    """The part that a mutation touches, in the least document: the oracle is slow."""
    _, member, *rest = at.split("/")
    needed = {"opencheckpoint": "0.1", "id": "c", "created_at": "2026-01-01T00:00:00Z"}
    needed |= {
        "source": {"producer": {"name": "p"}},
        "task": {"objective": "o", "status": "active"},
    }
    if rest and isinstance(document[member], list):
        return needed | {member: [document[member][int(rest[0])]]}, "/".join(
            ["", member, "0", *rest[1:]]
        )
    return needed | {member: document[member]}, at


@pytest.mark.skipif(not find_spec("jsonschema"), reason="jsonschema is not installed")
def test_our_model_agrees_with_the_public_schema_on_mutated_documents(folder):
    from jsonschema import Draft202012Validator

    schema = json.loads((folder / "checkpoint.schema.json").read_text())
    oracle, document, verdicts = Draft202012Validator(schema), full(), []
    for at, value in mutations(document, schema):
        small, place = only(document, at)
        mutant = changed(small, {place: value})
        verdicts.append(oracle.is_valid(mutant))
        assert (validate(mutant).result != "schema") == verdicts[-1], f"{at} = {value!r:.60}"
    assert verdicts.count(True) > 1000 and verdicts.count(False) > 1000
