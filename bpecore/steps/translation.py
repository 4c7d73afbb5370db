"""Translating a regex from one engine's dialect to another's.

Each part keeps its spelling if the other engine reads it alike, and is spelled afresh if not. The
result is parsed again, and is refused unless it gives the same tree.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ..errors import ModelError
from . import characters
from .characters import CharSet
from .dialects import ONIGURUMA, REGEX, TIKTOKEN, Dialect
from .regex_parser import (
    Atomic,
    Char,
    Choice,
    Look,
    Node,
    Reference,
    Repeat,
    Series,
    Unsupported,
    descendants,
    parse,
)

# What a class is written with where it can be, the larger first
_PROPERTIES = "Any Alphabetic L C M N P S Z White_Space Han Lo Ll Lu Lt Lm Nd Pc Cn"


def from_oniguruma(pattern: str) -> str:
    return _translate(pattern, ONIGURUMA, REGEX)


def to_oniguruma(pattern: str) -> str:
    return _translate(pattern, REGEX, ONIGURUMA)


def from_tiktoken(pattern: str) -> str:
    return _translate(pattern, TIKTOKEN, REGEX)


def to_tiktoken(pattern: str) -> str:
    return _translate(pattern, REGEX, TIKTOKEN)


def _translate(pattern: str, source: Dialect, target: Dialect) -> str:
    try:
        tree = parse(pattern, source)
        if target is ONIGURUMA:
            _check_for_oniguruma(tree)
        for spelling in _kept(pattern):
            if _means(spelling, target, tree):
                return spelling
        if any(isinstance(node, Reference) for node in descendants(tree)):
            raise Unsupported("a back-reference")  # groups would get other numbers
        result = _write(tree, target)
        if parse(result, target) != tree:
            raise Unsupported(result[:40])
    except Unsupported as error:
        direction = f"from {source.name}'s" if target is REGEX else f"to {target.name}'s"
        raise ModelError(
            f"the regex {pattern[:200]!r} cannot be translated {direction} syntax: "
            f"{str(error)[:80]!r} is not supported"
        ) from None
    return result


def _check_for_oniguruma(tree: Node) -> None:
    """Refuse what Oniguruma does not compile."""
    for node in descendants(tree):
        if isinstance(node, Look) and node.behind:
            if any(isinstance(inner, Look) for inner in descendants(node.item)):
                raise Unsupported("an anchor or a look-around inside a look-behind")
        elif isinstance(node, Repeat) and _has_only_anchors(node.item):
            raise Unsupported("a repeat of an anchor or a look-around")


def _has_only_anchors(node: Node) -> bool:
    """Tell whether a node, or one of its alternatives, is made of anchors and look-arounds."""
    if isinstance(node, Choice):
        return any(map(_has_only_anchors, node.items))
    if isinstance(node, Series):
        return bool(node.items) and all(map(_has_only_anchors, node.items))
    return isinstance(node, Look)


def _means(spelling: str, dialect: Dialect, node: Node) -> bool:
    try:
        return parse(spelling, dialect) == node
    except Unsupported:
        return False


def _kept(spelling: str) -> list[str]:
    return [spelling.replace("\r", r"\r").replace("\n", r"\n"), spelling] if spelling else []


def _write(node: Node, target: Dialect) -> str:
    for spelling in _spellings(node, target):
        if _means(spelling, target, node):
            return spelling
    raise Unsupported(node.spelling)


def _spellings(node: Node, target: Dialect) -> Iterator[str]:
    """Yield ways to write `node`, the most readable first."""
    yield from _kept(node.spelling)
    if isinstance(node, Char | Look | Choice):
        yield from target.shorthands
    match node:
        case Char(among):
            listed, others = _listing(among, target), _listing(characters.complement(among), target)
            yield from sorted([f"[{listed}]", f"[^{others}]"], key=len)
        case Series(items):
            yield "".join(_enclosed(item, target, (Series, Choice)) for item in items)
        case Choice(items):
            yield "|".join(_enclosed(item, target, (Choice,)) for item in items)
        case Repeat(item, least, most, lazy):
            counts = f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}"
            counts = {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(counts, counts)
            body = _enclosed(item, target, (Series, Choice, Repeat, Atomic))
            yield body + counts + ("?" if lazy else "")
        case Atomic(item):
            body = _write(item, target)
            yield f"{body}+"
            yield f"(?>{body})"
        case Look(item, behind, negated):
            opening = ("(?<" if behind else "(?") + ("!" if negated else "=")
            yield f"{opening}{_write(item, target)})"


def _enclosed(node: Node, target: Dialect, kinds: tuple[type[Node], ...]) -> str:
    """Write `node`, in a group if it is of one of these kinds and is not in one already."""
    spelling = _write(node, target)
    is_whole = spelling in target.shorthands or (
        spelling == node.spelling and isinstance(node, Series | Choice) and spelling.startswith("(")
    )
    return f"(?:{spelling})" if isinstance(node, kinds) and not is_whole else spelling


@lru_cache(maxsize=64)
def _listing(chars: CharSet, target: Dialect) -> str:
    """Write the inside of a class."""
    parts = []
    left = chars
    for name in _PROPERTIES.split():
        named = characters.named(name)
        if characters.includes(chars, named) and characters.intersection(named, left):
            parts.append(rf"\p{{{name}}}")
            left = characters.difference(left, named)
    for codes in characters.ranges(left):
        ends = [_character(code, target) for code in sorted({codes[0], codes[-1]})]
        parts.append(("-" if len(codes) > 2 else "").join(ends))
    return "".join(parts)


def _character(code: int, target: Dialect) -> str:
    char = chr(code)
    if char.isascii() and char.isalnum():
        return char
    if char.isascii():
        return rf"\x{code:02x}"
    if code <= 0xFFFF:
        return rf"\u{code:04x}"
    return rf"\U{code:08x}" if target is REGEX else rf"\x{{{code:x}}}"
