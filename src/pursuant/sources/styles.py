"""The CSS of a page, as far as it decides whether text can be seen on a desktop screen."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import tinycss2  # type: ignore[import-untyped]
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

Style = dict[str, str]
_Rank = tuple[bool, bool, int]  # !important; written on the element; the selector's specificity
_Declared = list[tuple[str, str, bool]]

_SAME = {"text-decoration-line": "text-decoration", "overflow-y": "overflow"}
_READ = {
    *("display", "visibility", "content-visibility", "opacity", "text-decoration", "color"),
    *("font-size", "overflow", "height", "max-height", "width", "max-width", "clip", "clip-path"),
    *("position", "left", "top", "text-indent", "mso-hide"),
}
_SCREEN_PIXELS = 1280
_PIXELS = {"em": 16, "rem": 16, "pt": 4 / 3, "in": 96, "cm": 38}
_LENGTH = re.compile(r"([-+]?[0-9]*\.?[0-9]{1,20})([a-z%]*)")
_WIDTH = re.compile(r"\(\s*(?:(min|max)-width\s*:|width\s*([<>])=?)\s*([0-9.a-z]{1,20})")
_NO_COLOUR = re.compile(r"transparent|#...0|#......00|(rgb|hsl)a?\((([^,]*,){3}|[^/]*/) *[0.]+%?\)")


class Styles:
    """The cascade over a page's own <style> sheets and style attributes."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._won: dict[int, dict[str, tuple[_Rank, str]]] = {}
        for sheet in tree.css("style"):
            if _on_screen(sheet.attributes.get("media") or ""):
                for selector, declared in _rules(tinycss2.parse_stylesheet(sheet.text())):
                    try:
                        matched = tree.css(tinycss2.serialize(selector))
                    except SelectolaxError:  # ::before and its like select no element
                        continue
                    weight = _specificity(selector)
                    for node in matched:
                        self._declare(node.mem_id, declared, False, weight)
        for node in tree.css("[style]"):
            written = tinycss2.parse_blocks_contents(node.attributes["style"] or "")
            self._declare(node.mem_id, _declarations(written), True, 0)

    def _declare(self, node: int, declared: _Declared, inline: bool, weight: int) -> None:
        won = self._won.setdefault(node, {})
        for name, value, important in declared:
            rank = (important, inline, weight)
            if name not in won or won[name][0] <= rank:
                won[name] = (rank, value)

    def of(self, node: int) -> Style:
        return {name: value for name, (_, value) in self._won.get(node, {}).items()}


def removes(style: Style) -> bool:
    """Whether nothing inside the element counts, whatever its children's styles say."""

    def at_most(pixels: float, *names: str) -> bool:
        sizes = (_pixels(style.get(name, "")) for name in names)
        return any(size is not None and size <= pixels for size in sizes)

    placed = style.get("position", "static") != "static"
    clipped = style.get("overflow") in ("hidden", "clip")
    return (
        style.get("display") == "none"
        or style.get("content-visibility") == "hidden"
        or style.get("mso-hide") == "all"
        or "line-through" in style.get("text-decoration", "")
        or at_most(0, "opacity")
        or (clipped and at_most(1, "height", "max-height", "width", "max-width"))
        or (placed and at_most(-999, "left", "top"))
        or at_most(-999, "text-indent")
        or (placed and bool(re.fullmatch(r"rect\(([01](px)?[ ,]*){4}\)", style.get("clip", ""))))
        or style.get("clip-path") in ("inset(50%)", "inset(100%)")
    )


def blanks(style: Style, inherited: frozenset[str]) -> frozenset[str]:
    """The inherited properties that blank the element's text. A child may set each back."""
    found = set(inherited)
    for name in ("visibility", "color", "font-size"):
        value = style.get(name, "inherit")
        size = _pixels(value) if name == "font-size" else None
        if value in ("hidden", "collapse") or _NO_COLOUR.fullmatch(value) or size == 0:
            found.add(name)
        elif not re.fullmatch(r"inherit|unset|currentcolor|[0-9.]+(em|%)", value):
            found.discard(name)
    return frozenset(found)


def _pixels(value: str) -> float | None:
    found = _LENGTH.fullmatch(value[:40])
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else None


def _on_screen(media: str) -> bool:
    def holds(query: str) -> bool:
        fits = not re.search(r"\b(print|speech|dark|portrait|reduce|coarse)\b", query)
        for bound, sign, length in _WIDTH.findall(query):
            least = bound == "min" or sign == ">"
            fits &= ((_pixels(length) or 0) <= _SCREEN_PIXELS) == least
        return fits != query.strip().startswith("not ")

    return any(map(holds, media.lower().split(",")))


def _rules(nodes: Sequence[Any], outer: str = "") -> Iterator[tuple[list[Any], _Declared]]:
    """Each selector with its declarations. `outer` is the selector that `nodes` are nested in."""
    if outer and (declared := _declarations(nodes)):
        selector: list[Any] = []
        for token in tinycss2.parse_component_value_list(f"{outer},", skip_comments=True):
            if token != ",":
                selector.append(token)
            elif selector:
                yield selector, declared
                selector = []
    for node in nodes:
        if node.type == "qualified-rule":
            own = tinycss2.serialize(node.prelude).strip()
            if outer:
                own = (own if "&" in own else f"& :is({own})").replace("&", f":is({outer})")
            yield from _rules(tinycss2.parse_blocks_contents(node.content), own)
        elif node.type == "at-rule" and node.content and _applies(node):
            yield from _rules(tinycss2.parse_blocks_contents(node.content), outer)


def _applies(rule: Any) -> bool:
    if rule.lower_at_keyword == "media":
        return _on_screen(tinycss2.serialize(rule.prelude))
    return rule.lower_at_keyword in ("supports", "layer", "container", "scope")


def _declarations(nodes: Sequence[Any]) -> _Declared:
    found = []
    for node in nodes:
        if node.type == "declaration":
            name = _SAME.get(node.lower_name, node.lower_name)
            if name in _READ:
                value = tinycss2.serialize(t for t in node.value if t.type != "comment")
                found.append((name, value.strip().lower()[:200], node.important))
    return found


def _specificity(selector: Sequence[Any]) -> int:
    total, previous = 0, None
    for token in selector:
        if token.type == "hash":
            total += 1 << 20
        elif token.type == "[] block" or (token.type == "ident" and previous in (".", ":")):
            total += 1 << 10
        elif token.type == "ident":
            total += 1
        elif token.type == "function" and token.lower_name != "where":
            total += _specificity(token.arguments) or 1 << 10
        previous = token
    return total
