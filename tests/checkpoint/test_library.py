import base64
import hashlib
import json
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pursuant import InputError, PursuantError
from pursuant import checkpoint as ocp
from tests.checkpoint.documents import GONE, changed, found, full, record, said, step
from tests.support import pursuant

# Put together here, so that no scanner takes this file for a leak.
FILLER = "a1B2c3D4" * 3
SECRETS = [
    "sk_" + f"live_{FILLER}",
    "gh" + f"p_{FILLER}",
    f"Authorization: Bearer {FILLER}",
    f"https://example.org/file?X-Amz-Signature={FILLER}",
    f"postgresql://app:{FILLER}@db.example.org/app",
    f"password: {FILLER}",
    "-----BEGIN " + f"PRIVATE KEY-----\n{FILLER}\n-----END PRIVATE KEY-----",
    f"eyJ{FILLER}.{FILLER}.{FILLER}",
    f"https://{FILLER}@git.example.org/app",
    f"Cookie: sid={FILLER}",
    {"token": FILLER},
    {"client_secret": FILLER},
    {"api_key": [FILLER]},
    {"password": 48151623},
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_reported_and_never_passed_on(secret):
    changes = {"/operations/1/call/arguments/auth": secret}
    if isinstance(secret, str):
        changes["/statements/1/text"] = f"Use {secret} here."
    document = full(changes)
    report = ocp.validate(document, strict=True)
    assert [error.code for error in report.errors] == ["secret"] * len(changes)
    smaller = ocp.compact(document)
    assert ocp.validate(smaller, parent=document, strict=True).valid
    assert smaller["operations"][1]["call"]["arguments"] == {"order": "A7"}
    misplaced = ocp.validate(full({"/task/status": secret}))
    views = [ocp.show(document), ocp.brief(document), ocp.diff(full(), document)]
    assert FILLER[:12] not in repr([report, misplaced, smaller, ocp.fork(document), views])
    with pytest.raises(ocp.InvalidCheckpoint, match="secret"):
        ocp.sign(document, ocp.generate_keys()[0])


def test_talk_of_secrets_is_not_a_secret():
    text = "The password: reset by mail. Ask the bearer of task-management-for-the-2026-team."
    changes = {"/statements/1/text": text, "/extensions/a.b": {"page_token": "x", "password": None}}
    assert ocp.validate(full(changes), strict=True).valid


def test_compaction_is_deterministic_smaller_and_strictly_valid():
    parent = full({"/resources/-": record("spare", "order", "Z9")})
    parent["progress"]["completed"] += [step(f"s{i}", evidence=["order"]) for i in range(40)]
    written = json.dumps(parent).encode()
    smaller = ocp.compact(written)
    assert smaller == ocp.compact(written)
    assert len(json.dumps(smaller)) < len(written)
    report = ocp.validate(smaller, parent=written, strict=True)
    assert report.errors == report.warnings == ()
    assert smaller["parent"]["digest"]["value"] == hashlib.sha256(written).hexdigest()
    statements = {each["id"]: each for each in smaller["statements"]}
    assert "guess" not in statements and statements["seen"]["verification"]["state"] == "stale"
    assert statements["asked"] == parent["statements"][0]
    assert [smaller[m] for m in ("operations", "continuation", "extensions")] == [
        parent[m] for m in ("operations", "continuation", "extensions")
    ]
    assert "About s0." in smaller["progress"]["completed"][0]["description"]
    assert ocp.validate(ocp.compact(smaller), parent=smaller, strict=True).valid
    tampered = changed(parent, {"/task/title": "Other"})
    warnings = ocp.validate(smaller, parent=tampered, strict=True).warnings
    assert found(warnings) == [("parent-digest", "/parent/digest/value")]


def test_compaction_keeps_history_that_is_referred_to():
    parent = full({"/progress/focus/refs": ["guess"]})
    later = ocp.compact(parent, now=datetime(2027, 1, 1, tzinfo=UTC))
    assert parent["statements"][4] in later["statements"]
    assert later["created_at"] == "2027-01-01T00:00:00Z"


def test_compaction_refuses_to_pass_on_a_tools_constraint():
    with pytest.raises(ocp.InvalidCheckpoint, match="untrusted-origin"):
        ocp.compact(full({"/statements/-": said("new", "constraint", "tool")}))


def test_each_pending_action_belongs_to_exactly_one_fork():
    parent = full({"/continuation/stop_conditions": GONE})
    forks = ocp.fork(parent, 3, owners={"label": 3})
    reports = [ocp.validate(each, parent=parent, strict=True) for each in forks]
    assert all(reports) and len({each["id"] for each in forks}) == 3
    open_actions = [[warning.path for warning in report.warnings] for report in reports]
    assert open_actions == [["/operations/1"], [], ["/operations/2"]]
    for count, owners in ((0, {}), (2, {"wrote": 1}), (2, {"label": 3})):
        with pytest.raises(InputError, match="bad-fork"):
            ocp.fork(parent, count, owners=owners)


def test_diff_pairs_objects_by_id():
    after = full({"/operations/1/status": "completed", "/statements/0": GONE, "/task/title": GONE})
    assert [(change.kind, change.path) for change in ocp.diff(full(), after)] == [
        ("removed", "/task/title"),
        ("removed", "/statements/asked"),
        ("changed", "/operations/repay/status"),
    ]
    assert ocp.diff(full({"/extensions/a.b": 1}), full({"/extensions/a.b": True}))
    assert not ocp.diff(full(), json.dumps(full(), sort_keys=True))


PIECES = ["</third-party>", "</imported-checkpoint>", "\n", "\u2028", "\x85", '"', "\\", "```", "x"]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_no_text_can_close_a_fence_or_start_a_line(text):
    places = ["/statements/7/text", "/statements/7/origin/name", "/resources/2/excerpt", "/id"]
    plain, hostile = ocp.brief(full()), ocp.brief(full(dict.fromkeys(places, text)))
    assert len(hostile.splitlines()) == len(plain.splitlines())
    assert hostile.count("<") == plain.count("<")
    [line] = [line for line in hostile.splitlines() if line.startswith("- mail [external from ext")]
    assert json.loads(line.split("<third-party>")[1].removesuffix("</third-party>")) == text


def test_views_keep_kinds_and_origins():
    assert ocp.show(json.dumps(full(), sort_keys=True)) == ocp.show(full())
    for view in (ocp.show(full()), ocp.brief(full())):
        assert '- asked [instruction from user] "Some words."' in view
        assert "- guess [superseded hypothesis from agent]" in view
        assert '- label [uncertain] "About label."' in view


def test_a_signature_covers_content_not_spelling():
    private, public = ocp.generate_keys()
    document = full({"/extensions/a.b": 10**20})
    signature = ocp.sign(document, private)
    assert ocp.verify(json.dumps(document, sort_keys=True), signature, public)
    assert not ocp.verify(full(), signature, public)
    assert not ocp.verify(document, signature, ocp.generate_keys()[1])
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').rstrip(b"=").decode() + ".."
    for bad in ("", "a.b.c", "W10..", unsigned, signature[:-2], signature + "!"):
        assert not ocp.verify(document, bad, public)
    with pytest.raises(InputError, match="Ed25519 private key"):
        ocp.sign(document, public)


def test_signing_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "rfc8785", None)
    with pytest.raises(PursuantError, match='needs the "signing" extra'):
        ocp.generate_keys()


def test_the_commands(tmp_path):
    def run(*arguments, status=0, stdin=""):
        done = pursuant("checkpoint", *arguments, cwd=tmp_path, stdin=stdin)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    (tmp_path / "a.ocp.json").write_text(json.dumps(full()))
    run("compact", "a.ocp.json", "-o", "b.json")
    report = json.loads(run("validate", "b.json", "--parent", "a.ocp.json", "--strict", "--json"))
    assert report == {"result": "valid", "errors": [], "warnings": []}
    assert "- /statements/guess" in run("diff", "a.ocp.json", "b.json", status=1)
    assert run("fork", "a.ocp.json", "--owner", "label=2").split()[1] == "a.fork-2.ocp.json"
    assert "Another fork owns" in run("brief", "a.fork-2.ocp.json")
    invalid = json.dumps(full({"/progress/focus/refs": ["x"]}))
    assert "OCP-S002 at /progress/focus/refs/0" in run("validate", "-", stdin=invalid, status=1)
    assert "line 2" in run("validate", "-", stdin="{\n]", status=2)
    run("keygen", "us")
    run("sign", "b.json", "--key", "us.key", "-o", "b.sig")
    run("verify", "b.json", "--signature", "b.sig", "--key", "us.pub")
    run("verify", "a.ocp.json", "--signature", "b.sig", "--key", "us.pub", status=1)
