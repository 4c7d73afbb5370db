"""Sets of code points, and the sets that Unicode 16 names.

A set is the sorted code points at which it starts and stops in turn: `[a-z]` is `(97, 123)`.
Surrogates are code points too, since one stands for each byte that is not UTF-8.
"""

from __future__ import annotations

import json
import lzma
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from .._util import import_on_use

if TYPE_CHECKING:
    from . import splitting
else:
    import_on_use(globals(), ".splitting")

CharSet = tuple[int, ...]

CODE_POINTS = 0x110000
EVERYTHING: CharSet = (0, CODE_POINTS)
SURROGATES: CharSet = (0xD800, 0xE000)
_NEVER_ASSIGNED = 0xFDD0
_IN_FIRST, _IN_SECOND = 1, 2  # the bits that `runs` gives two sets


def of(characters: Iterable[str]) -> CharSet:
    edges: set[int] = set()
    for code in map(ord, set(characters)):
        edges ^= {code, code + 1}
    return tuple(sorted(edges))


def contains(chars: CharSet, code: int) -> bool:
    return bisect_right(chars, code) % 2 == 1


def includes(chars: CharSet, part: CharSet) -> bool:
    """Tell whether `chars` holds all of `part`."""
    for codes in ranges(part):
        place = bisect_right(chars, codes.start)
        if place % 2 == 0 or chars[place] < codes.stop:
            return False
    return True


def ranges(chars: CharSet) -> Iterator[range]:
    return map(range, chars[::2], chars[1::2])


def members(chars: CharSet) -> str:
    return "".join("".join(map(chr, codes)) for codes in ranges(chars))


def runs(sets: Sequence[CharSet]) -> Iterator[tuple[int, int]]:
    """Yield each code point at which a set starts or stops, with a bit for each that holds it."""
    changes = {0: 0}
    for number, chars in enumerate(sets):
        bit = 1 << number
        for code in chars:
            changes[code] = changes.get(code, 0) | bit
    inside = 0
    for code in sorted(changes):
        inside ^= changes[code]
        yield code, inside


def _combine(sets: Sequence[CharSet], wanted: Callable[[int], bool]) -> CharSet:
    edges = []
    was_wanted = False
    for code, inside in runs(sets):
        if wanted(inside) != was_wanted:
            was_wanted = not was_wanted
            edges.append(code)
    return tuple(edges)


@lru_cache(maxsize=256)
def union(*sets: CharSet) -> CharSet:
    return sets[0] if len(sets) == 1 else _combine(sets, bool)


def intersection(first: CharSet, second: CharSet) -> CharSet:
    return _combine([first, second], lambda inside: inside == _IN_FIRST | _IN_SECOND)


def difference(first: CharSet, second: CharSet) -> CharSet:
    return _combine([first, second], lambda inside: inside == _IN_FIRST)


def in_only_one(first: CharSet, second: CharSet) -> CharSet:
    return tuple(sorted(set(first) ^ set(second)))


def complement(chars: CharSet) -> CharSet:
    return in_only_one(chars, EVERYTHING)


@cache
def _unicode_data() -> Any:
    """Read the file that tools/make_properties.py writes."""
    with lzma.open(os.path.join(os.path.dirname(__file__), "properties.xz")) as file:
        return json.load(file)


@lru_cache(maxsize=256)
def named(name: str) -> CharSet:
    """Return a general category, a script or a binary property. Raises KeyError for any other."""
    data = _unicode_data()
    key = name.lower().replace("_", "").replace("-", "").replace(" ", "")
    distances = data["sets"][data["aliases"].get(key, key)]
    return tuple(accumulate(map(int, distances.split())))


@cache
def _cases() -> dict[int, str]:
    return {ord(char): group for group in _unicode_data()["cases"].split() for char in group}


@lru_cache(maxsize=256)
def in_any_case(chars: CharSet) -> CharSet:
    """Add the characters that simple case folding makes equal to one of `chars`."""
    cases = _cases()
    if sum(map(len, ranges(chars))) < len(cases):
        groups = [cases.get(code, "") for codes in ranges(chars) for code in codes]
    else:
        groups = [group for code, group in cases.items() if contains(chars, code)]
    return union(chars, of("".join(groups)))


@cache
def _every_character() -> str:
    return members(EVERYTHING)


@lru_cache(maxsize=64)
def _matches_everywhere(pattern: str) -> CharSet:
    matches = splitting.compile_pattern(f"(?:{pattern})+").finditer(_every_character())
    return tuple(edge for match in matches for edge in match.span())


def matched_by_regex(pattern: str) -> CharSet:
    """Try a pattern of one character on every code point. It is slow, and serves rare properties.

    `regex` may know a later Unicode, whose new characters count as unassigned.
    """
    chars = _matches_everywhere(pattern)
    newer = difference(named("Cn"), _matches_everywhere(r"\p{Cn}"))
    return union(chars, newer) if contains(chars, _NEVER_ASSIGNED) else difference(chars, newer)


@lru_cache(maxsize=256)
def matched_by_regex_in_any_case(pattern: str, chars: CharSet) -> CharSet:
    """Return what `regex` matches when it ignores case, given the `chars` that it matches if not.

    It has rules of its own for properties, and for the dotted and dotless i.
    """
    cased = named("Cased")
    found = splitting.compile_pattern(f"(?i:{pattern})").findall(members(cased))
    return union(difference(chars, cased), of(found))
