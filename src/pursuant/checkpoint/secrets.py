"""Apparent credentials (section 10.5): found by their look or their name, and never passed on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pursuant.checkpoint.findings import Finding, pointer

MARK = "[secret]"

# Every pattern starts at a fixed word and never looks back, so a search is linear in the text.
# Where one has a group, that part alone is the secret.
_LOOKS = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?:[^-]|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,50}-----)?",
    "an API key": r"\b(?:[sr]k_(?:live|test)_\w{8,}+|whsec_[\w+/=]{12,}+"
    r"|sk-(?=[\w-]{0,60}\d)[\w-]{20,}+"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|gh[pousr]_\w{20,}+|github_pat_\w{20,}+"
    r"|glpat-[\w-]{20,}+|xox[abeprs]-[\w-]{10,}+|shp(?:at|ss|ca)_\w{20,}+)",
    "a signed token": r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
    "an authorization header": r"(?i:\bbearer (?=[\w.~+/-]{0,60}\d)"
    r"|authorization: ?(?:basic|bearer) )"
    r"([\w.~+/=-]{12,}+)",
    "a session cookie": r"(?i:\bcookie: ?)[\w.-]{1,60}+=([^\s;\"']{12,}+)",
    "a password in a URL": r"://([^\s/?#@:]{0,200}+:[^\s/?#@]{1,500}+@)",
    "a token before a host": r"://((?=[\w.~%-]{0,60}\d)[\w.~%-]{20,500}+@)",
    "a token in a URL": r"(?i:[?&#]"
    r"(?:(?:access|id|refresh|auth|private|x-amz-security)[_-]?)?token="
    r"|[?&](?:api[_-]?key|(?:client_)?secret|password|sig|(?:x-amz-|x-goog-)?signature)=)"
    r"(?!\[secret\])([^\s&#\"']++)",
    "a password or key": r"(?i:(?:password|passwd|secret|(?:api|access|secret)[_ -]?key"
    r"|(?:access|auth|refresh|session)[_ -]?(?:token|cookie))[\"']? ?[:=] ?[\"']?)"
    r"(?=[^\s\"']{0,60}\d)([^\s\"',;&]{6,}+)",
}
# Most text has none of these, and needs no closer look.
_HINT = re.compile(r"[_=:@]|sk-|-----|A[KS]IA|AIza|glpat-|xox|eyJ|earer|EARER")
_OPAQUE = re.compile(r"(?=\D*+\d)[\w.~+/=-]{20,}+")
_NAME = re.compile(
    r"(?:password|passwd|passphrase|secret|(?:api|access|secret|private)key|^authorization"
    r"|(?:access|refresh|auth|session|bearer|api|id)token|^(?:session|set)?cookie)$"
)


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(re.sub(r"[^a-z]", "", name[-60:].lower())))


def _look_of(text: str) -> str:
    if not _HINT.search(text):
        return ""
    return next((what for what, pattern in _LOOKS.items() if re.search(pattern, text)), "")


def scrub(text: str) -> str:
    """The text with each apparent secret replaced by a mark."""
    if _HINT.search(text):
        for pattern in _LOOKS.values():
            text = re.sub(pattern, _without_secret, text)
    return text


def _without_secret(found: re.Match[str]) -> str:
    if not found.re.groups:
        return MARK
    before = found.string[found.start() : found.start(1)]
    return before if found[1].endswith("@") else before + MARK


def _is_named_secret(name: str, value: Any) -> bool:
    if name.lower() in ("token", "credential", "credentials") and isinstance(value, str):
        return bool(_OPAQUE.fullmatch(value))  # these names also have innocent, short values
    return _could_be_secret(value) and is_secret_name(name)


def _could_be_secret(value: Any) -> bool:
    if isinstance(value, list):
        return any(_could_be_secret(item) for item in value if not isinstance(item, list))
    if type(value) in (int, float):
        return bool(value >= 1000)  # a PIN, and not a flag or a count
    return isinstance(value, str) and value not in ("", MARK)


def find_secrets(value: Any, at: tuple[str | int, ...] = ()) -> Iterator[Finding]:
    if isinstance(value, str):
        if what := _look_of(value):
            yield _finding(at, what)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_secrets(item, (*at, index))
    elif isinstance(value, dict):
        for name, item in value.items():
            if what := _look_of(name):
                yield _finding(at, what)
            elif _is_named_secret(name, item):
                yield _finding((*at, name), "a credential")
            else:
                yield from find_secrets(item, (*at, name))


def _finding(at: tuple[str | int, ...], what: str) -> Finding:
    return Finding("secret", pointer(*at), f"this looks like {what}; remove it, and revoke it")


def redact(value: Any) -> Any:
    """A copy of JSON data without its apparent secrets."""
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, list):
        return [redact(item) for item in value]
    if isinstance(value, dict):
        return {
            scrub(name): MARK if _is_named_secret(name, item) else redact(item)
            for name, item in value.items()
        }
    return value
