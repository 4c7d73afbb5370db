"""The steps before merging, for the models whose steps the core does not have.

They run in Hugging Face's order: find added tokens in the raw text, normalize what lies between,
find the NORMALIZED tokens in that, put in the prefix, and split into words.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, cast, get_args

from .._util._imports import import_on_use
from ..errors import ModelError
from ..model import Added, Kind, Model, Prefix
from ..model._scanners import scanner_for
from ._normal_forms import Form, byte_size, normalize, origins

if TYPE_CHECKING:
    from . import _splitting
else:
    import_on_use(globals(), "._splitting")

_SPACE = "▁"
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_SPACES = re.compile(f"[{_WHITESPACE}]*")


class Segment(NamedTuple):
    """An added token, or a stretch of text between two."""

    id: int | None
    start: int  # in the caller's bytes
    end: int
    text: bytes  # normalized, with its prefix
    ends: array[int] | None  # of the words in `text`; None leaves the splitting to the core
    origin: Callable[[int], int]  # from an offset in `text` to one in the caller's bytes


class _Finder:
    """Finds added tokens: the leftmost, and of those the longest."""

    def __init__(self, tokens: dict[str, tuple[int, Added]]) -> None:
        self._tokens = tokens
        # Looking up each length costs the same for three tokens and for thousands that start alike.
        sizes: dict[str, set[int]] = {}
        self._head = min(4, min(map(len, tokens), default=0))
        for name in tokens:
            sizes.setdefault(name[: self._head], set()).add(len(name))
        self._sizes = {head: sorted(found, reverse=True) for head, found in sizes.items()}
        heads = sizes if len(sizes) <= 64 else {head[0] for head in sizes}
        self._heads = re.compile("|".join(map(re.escape, heads)))
        self._always = any(not flags & Added.SPECIAL for _, flags in tokens.values())

    def cut(self, text: str, allowed: frozenset[int]) -> Iterator[tuple[int | None, int, int]]:
        """Yield the id, start and end of each token, and of each stretch between with None."""
        done = spaces_end = 0
        for i, flags, start, end in self._matches(text, allowed):
            if flags & Added.SINGLE_WORD and _has_word(
                text[start - 1 : start] + text[end : end + 1]
            ):
                continue
            if flags & Added.LSTRIP:
                start = done + len(text[done:start].rstrip(_WHITESPACE))
            if flags & Added.RSTRIP:
                if end > spaces_end and (spaces := _SPACES.match(text, end)):
                    spaces_end = spaces.end()
                end = spaces_end
            if done < start:
                yield None, done, start
            if start < end:
                yield i, start, end
            done = end
        if done < len(text):
            yield None, done, len(text)

    def _matches(self, text: str, allowed: frozenset[int]) -> Iterator[tuple[int, Added, int, int]]:
        at = 0
        active = self._always or (allowed and self._tokens)
        while active and (head := self._heads.search(text, at)):
            start = head.start()
            at = start + 1
            for size in self._sizes.get(text[start : start + self._head], ()):
                found = start + size <= len(text) and self._tokens.get(text[start : start + size])
                if found and (found[0] in allowed or not found[1] & Added.SPECIAL):
                    at = start + size
                    yield *found, start, at
                    break


def _has_word(neighbours: str) -> bool:
    return bool(_splitting.compile_pattern(r"\w").search(_splitting.pin_unicode(neighbours)))


def _byte_offsets(text: str) -> Callable[[int], int]:
    """Return a function from character to byte offsets, quick when each is near the last."""
    chars = size = 0

    def move(to: int) -> int:
        nonlocal chars, size
        size += byte_size(text[chars:to]) - byte_size(text[to:chars])
        chars = to
        return size

    return int if text.isascii() else move


class Pipeline:
    """Immutable, so threads may share it."""

    def __init__(self, model: Model) -> None:
        if model.normal_form and model.normal_form not in get_args(Form):
            raise ModelError(f"the model's normal form {model.normal_form!r:.40} is unknown")
        self._form = cast("Form | None", model.normal_form or None)
        self._escapes = model.mode == "codepoint"
        self._prefix = model.prefix
        self._dummy = self._escapes and not model.prefix and model.option("add_dummy_prefix")
        # Replace escapes spaces before NORMALIZED tokens are sought; Metaspace does it after.
        self._escapes_early = self._escapes and model.prefix in (Prefix.SPEC, Prefix.EVERY)
        in_core = not model.patterns or (not self._escapes and scanner_for(model.patterns))
        self._patterns = () if in_core else model.patterns
        if self._patterns:
            try:
                for pattern in self._patterns:
                    _splitting.compile_pattern(pattern)
            except ValueError as error:
                raise ModelError(str(error)) from None
        early: dict[str, tuple[int, Added]] = {}
        late: dict[str, tuple[int, Added]] = {}
        matched = (Kind.CONTROL, Kind.USER_DEFINED)
        for i in sorted(
            {i for i, kind in enumerate(model.kinds) if kind in matched} | {*model.added}
        ):
            kind, name = model.kinds[i], model.tokens[i].decode("utf-8", "surrogateescape")
            flags = model.added.get(i, Added(0)) | Added.SPECIAL * (kind == Kind.CONTROL)
            if flags & Added.NORMALIZED:
                # A user-defined token is stored with the prefix that it takes.
                late[self._view(self._normal(name, kind != Kind.USER_DEFINED))] = i, flags
            else:
                early[name] = i, flags
        self._early, self._late = _Finder(early), _Finder(late)

    def _normal(self, text: str, prefixed: bool = True) -> str:
        lead = " " * (prefixed and self._prefix == Prefix.EVERY)
        return lead + (normalize(self._form, text) if self._form else text)

    def _view(self, text: str) -> str:
        return text.replace(" ", _SPACE) if self._escapes_early else text

    def segments(self, data: bytes, allowed: frozenset[int]) -> Iterator[Segment]:
        """Cut `data` into added tokens and words. `allowed` holds the special ids that match."""
        text = str(data, "utf-8", "surrogateescape")
        offset = _byte_offsets(text)
        dummy = self._dummy
        for i, start, end in self._early.cut(text, allowed):
            if i is not None:
                yield _token(i, offset(start), offset(end))
                continue
            raw = text[start:end]
            normal = self._normal(raw)
            origin, inner = self._origin(raw, normal, offset(start)), _byte_offsets(normal)
            for i, first, last in self._late.cut(self._view(normal), allowed):
                if i is not None:
                    yield _token(i, origin(inner(first)), origin(inner(last)))
                    continue
                stretch = normal[first:last]
                lead = dummy or self._lacks_prefix(stretch, start == first == 0)
                yield self._words(stretch, lead, inner(first), inner(last), origin)
                dummy = False

    def _origin(self, raw: str, normal: str, base: int) -> Callable[[int], int]:
        """Map byte offsets in `normal` to the caller's bytes, in which `raw` starts at `base`."""
        form, lead = self._form, int(self._prefix == Prefix.EVERY)
        if form is None or normal[lead:] == raw:
            return lambda at: base + max(at - lead, 0)
        table = cache(lambda: origins(form, raw))
        edges = {0: 0, byte_size(normal): byte_size(raw)}  # all that encoding asks for
        return lambda at: base + (edges[at] if at in edges else table()[at - lead])

    def _lacks_prefix(self, stretch: str, at_start: bool) -> bool:
        wanted = self._prefix == Prefix.EVERY_IF_MISSING or (
            self._prefix == Prefix.START_IF_MISSING and at_start
        )
        return wanted and not stretch.startswith((" ", _SPACE) if self._escapes else " ")

    def _words(
        self, stretch: str, lead: bool, start: int, end: int, origin: Callable[[int], int]
    ) -> Segment:
        text, ends = " " * lead + stretch, None
        if self._patterns:
            view = text.replace(" ", _SPACE) if self._escapes else text
            ends = _splitting.byte_ends(text, _splitting.character_ends(self._patterns, view))
        data = text.encode("utf-8", "surrogateescape")
        return Segment(
            None,
            origin(start),
            origin(end),
            data,
            ends,
            lambda at: origin(start + max(at - lead, 0)),
        )


def _token(i: int, start: int, end: int) -> Segment:
    return Segment(i, start, end, b"", None, lambda _: start)


def from_bytes(data: bytes) -> Pipeline:
    return Pipeline(Model.from_bytes(data))
