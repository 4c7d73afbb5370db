"""Fitting text into a budget of tokens.

Part of a text can encode differently alone: it gains a dummy prefix, or its last word splits
another way. So a text's tokens only propose cuts, and each cut is checked by counting its part.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from .._util import import_on_use
from .._util.arguments import whole_number
from .encoding import Encoding

if TYPE_CHECKING:
    import regex
else:
    import_on_use(globals(), "regex")  # only cutting a text into chunks needs it

_MARGIN = 16  # tokens past the budget, so that the window's own end does not move the cut
_USUAL_GRAPHEME = 16  # few have more characters

# (?r) makes a pattern search backwards, so it finds the last match.
_PARAGRAPH_END = r"(?r)\n[^\S\n]*\n"
_SPACE_AFTER_SENTENCE = r"""(?r)(?<=\p{STerm}[\p{Pe}\p{Pf}"'*]{0,3})\s"""
_WIDE_FULL_STOP = "(?r)[。｡！？]"  # which needs no space after it
_CLOSING_MARKS = r"[\p{Pe}\p{Pf}]{0,3}"
_LAST_SPACE = r"(?r)\r?\s"
_LAST_PUNCTUATION = r"(?r)\p{Po}"
_SPACE = r"\s"
_GRAPHEME = r"\X"
_LAST_CHARACTER_STARTS_GRAPHEME = r"(?s).*(?=..\Z)\X(?=.)"
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern)


class _Text:
    """A text, with the tokens of a window on it. Offsets count from the start of the text."""

    def __init__(self, encoding: Encoding, text: str, budget: int) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be str, not {type(text).__name__}")
        self.encoding, self.text, self.budget = encoding, text, budget
        self.window_size = 1024 + 5 * budget  # in characters
        self._is_poor_guide = False  # the window's tokens failed to propose the last cut
        self._base = self._end = 0
        self._ids = self._starts = self._ends = memoryview(b"")

    def count(self, start: int, end: int) -> int:
        return self.encoding.count(self.text[start:end])

    def fits(self, start: int, end: int) -> bool:
        return self.count(start, end) <= self.budget

    # ---- The window ----

    def _tokenize(self, start: int, end: int) -> None:
        self._base, self._end, self._is_poor_guide = start, end, False
        self._ids, self._starts, self._ends = self.encoding.span_columns(self.text[start:end])

    def token_at(self, offset: int) -> int:
        """Return the index of the window's first token that starts at `offset` or later."""
        return bisect_left(self._starts, offset - self._base)

    def edges(self, first: int, stop: int, *, backwards: bool = False) -> Iterator[int]:
        """Yield each offset at which one of the tokens from `first` to before `stop` starts."""
        starts = self._starts[max(first, 0) : stop]
        return (self._base + at for at, _ in groupby(starts[::-1] if backwards else starts))

    def proposed_ends(self, start: int) -> Iterator[int]:
        """Yield where the window's tokens let a part from `start` end, the furthest first."""
        first = self.token_at(start)
        return self.edges(first, first + self.budget + 1, backwards=True)

    def read_from(self, start: int) -> bool:
        """Have the window pass the budget from `start`. Return False if all the rest fits."""
        if self._is_poor_guide:
            self._tokenize(start, start)
        while len(self._starts) - self.token_at(start) <= self.budget + _MARGIN:
            end = min(start + max(self.window_size, 2 * (self._end - start)), len(self.text))
            if end == len(self.text) and self.fits(start, end):
                return False
            if self._end == len(self.text):
                break
            self._tokenize(start, end)
        return True

    def is_inside_token(self, offset: int) -> bool:
        """Tell whether a cut would break an allowed special token or a surrogate pair."""
        if offset and _SURROGATE_PAIR.match(self.text, offset - 1):
            return True
        if not self.encoding.allowed:
            return False
        at = offset - self._base
        i = bisect_right(self._ends, at)
        return i < len(self._ids) and self._starts[i] < at and self._ids[i] in self.encoding.allowed

    # ---- The longest part that fits ----

    def furthest_end(self, start: int) -> int:
        """Return the end of the longest part from `start`, once `read_from` has been there."""
        ends = self.proposed_ends(start)
        return self._furthest_cut(start, self._end, ends, lambda end: self.count(start, end))

    def earliest_start(self) -> int:
        """Return the start of the longest part that ends the text."""
        end, size = len(self.text), self.window_size
        while len(self._starts) <= self.budget + _MARGIN:
            start = max(end - size, 0)
            if start == 0 and self.fits(0, end):
                return 0
            self._tokenize(start, end)
            if start == 0:
                break
            size *= 2
        edges = self.edges(len(self._starts) - self.budget, len(self._starts))
        # With a dummy prefix, a word takes a token less without the space before it.
        starts = chain.from_iterable(
            (at, at + 1) if self.text.startswith(" ", at) else (at,) for at in edges
        )
        return self._furthest_cut(end, self._base, starts, lambda start: self.count(start, end))

    def _furthest_cut(
        self, origin: int, limit: int, proposed: Iterable[int], count: Callable[[int], int]
    ) -> int:
        """Return the cut between `origin` and `limit` whose part is the longest that fits.

        The first proposal that fits is taken, unless it leaves much of the budget unused. A normal
        form sorts a run of marks, so a token of such a run may have come from anywhere in it.
        """
        best = origin
        for cut in islice(proposed, _MARGIN + 1):
            if cut != origin and (used := count(cut)) <= self.budget:
                if used >= self.budget - _MARGIN:
                    return cut
                best = cut
                break

        self._is_poor_guide = True
        direction = 1 if limit > origin else -1

        def whole(cut: int) -> int:
            while cut != best and self.is_inside_token(cut):
                cut -= direction
            return cut

        def is_too_far(cut: int) -> bool:
            return count(whole(cut)) > self.budget

        # Doubling first keeps the time in proportion to the part, and not to the window.
        cuts, bound = range(best, limit + direction, direction), 2
        while bound < len(cuts) and not is_too_far(cuts[bound]):
            bound *= 2
        return whole(cuts[bisect_left(cuts, True, 1, min(bound, len(cuts)), key=is_too_far) - 1])


def truncate(encoding: Encoding, text: str, max_tokens: int, keep: str) -> str:
    if keep not in ("start", "end"):
        raise ValueError(f'keep must be "start" or "end", not {keep!r:.60}')
    source = _Text(encoding, text, whole_number("max_tokens", max_tokens, 0))
    if keep == "end":
        return text[source.earliest_start() :]
    return text[: source.furthest_end(0)] if source.read_from(0) else text


# ---- Chunks ----
#
# A part runs from `start`. The text before `done` is in an earlier part, so a cut must lie past it.


def _natural_cuts(source: _Text, start: int, done: int, limit: int) -> Iterator[int]:
    """Yield the places up to `limit` where a reader would cut, the best first."""
    text = source.text
    half = max((start + limit) // 2, done)
    if found := _compiled(_PARAGRAPH_END).search(text, max(half - len("\n\n"), done), limit):
        yield found.end()
    line_start = text.rfind("\n", done, limit) + 1
    if line_start >= half:
        yield line_start

    sentence_end = 0
    if found := _compiled(_SPACE_AFTER_SENTENCE).search(text, max(half - 1, done), limit + 1):
        sentence_end = found.start()
    if found := _compiled(_WIDE_FULL_STOP).search(text, max(half - 1, sentence_end), limit):
        marks = _compiled(_CLOSING_MARKS).match(text, found.end(), limit)
        sentence_end = (marks or found).end()
    yield sentence_end

    for found in _compiled(_LAST_SPACE).finditer(text, done, limit + 1):
        space = found.start()  # which goes best with the word after it
        if line_start and not text[line_start:space].strip():  # a line keeps its indentation
            yield line_start
        if space >= half:
            yield space
            continue
        # Half a part is not given up for a word that would be cut anyway.
        after_word = _compiled(_SPACE).search(text, found.end())
        if space > done and source.fits(space, after_word.start() if after_word else len(text)):
            yield space
        break
    if found := _compiled(_LAST_PUNCTUATION).search(text, half, limit):
        yield found.end()


def _clean_cuts(source: _Text, start: int, end: int, cuts: Iterable[int]) -> Iterator[int]:
    """Keep the cuts, up to `end`, that fall between graphemes and break no token."""
    part = source.text[start : end + 1]  # so that no search looks further back
    for cut in cuts:
        at = cut - start
        if at <= 0 or source.is_inside_token(cut):
            continue
        around = part[at - 1 : at + 1]
        is_plain = around.isascii() and around != "\r\n"
        if is_plain or _compiled(_LAST_CHARACTER_STARTS_GRAPHEME).match(part, 0, at + 1):
            yield cut


def _last_offsets(text: str, start: int, end: int) -> Iterator[int]:
    """Yield offsets back from `end`: first the nearest, then those where a grapheme starts."""
    near = max(end - _USUAL_GRAPHEME, start)
    yield from range(end, near, -1)
    starts = [
        start + found.start() for found in _compiled(_GRAPHEME).finditer(text[start : near + 1])
    ]
    yield from reversed(starts[1:])


def _best_end(source: _Text, start: int, done: int) -> int:
    """Return where a part ends, or `done` if there is no room for more."""
    limit = next(source.proposed_ends(start), start)
    for _ in range(_MARGIN):
        cuts = _clean_cuts(source, start, limit, _natural_cuts(source, start, done, limit))
        cut = next((cut for cut in cuts if cut > done), None)
        if cut is None:
            break
        if source.fits(start, cut):
            return cut
        limit = cut - 1

    end = source.furthest_end(start)
    for cut in _clean_cuts(source, start, end, _last_offsets(source.text, done, end)):
        if cut == end or source.fits(start, cut):
            return cut
    if start < done:
        return done
    # The first grapheme may fit although no token of the window ends with it.
    grapheme = _compiled(_GRAPHEME).match(source.text, start, start + source.window_size)
    whole = grapheme.end() if grapheme else end
    is_better = whole > end and not source.is_inside_token(whole) and source.fits(start, whole)
    return whole if is_better else end


def _overlap_start(source: _Text, start: int, end: int, overlap: int) -> int:
    """Return where the last `overlap` tokens of a part start, at a word if one starts there."""
    stop = source.token_at(end)
    first = max(stop - overlap, source.token_at(start + 1))
    earliest = next(source.edges(first, stop), end)
    spaces = _compiled(_SPACE).finditer(source.text, earliest - 1, end - 1)
    words = (space.start() if space[0] == " " else space.end() for space in spaces)
    for cut in _clean_cuts(source, start, end, chain(words, source.edges(first, stop))):
        if source.count(cut, end) <= overlap:
            return cut
    return end


def chunk_spans(
    encoding: Encoding, text: str, max_tokens: int, overlap: int
) -> list[tuple[int, int]]:
    max_tokens = whole_number("max_tokens", max_tokens, 1)
    overlap = whole_number("overlap", overlap, 0)
    if overlap >= max_tokens:
        raise ValueError(f"overlap must be less than max_tokens, {max_tokens}, but is {overlap}")
    source, spans = _Text(encoding, text, max_tokens), []
    start = done = 0
    while done < len(text):
        end = _best_end(source, start, done) if source.read_from(start) else len(text)
        if end > done:
            spans.append((start, end))
            # A window should serve many parts, since its last tokens are read twice.
            source.window_size = 64 + min(16 * (end - start), 2 * (end - start) + (1 << 15))
            is_last = end == len(text)
            start = _overlap_start(source, start, end, overlap) if overlap and not is_last else end
            done = end
        elif start < done:  # the overlap leaves no room for what comes next
            start = done
        else:
            char = text[start : start + (2 if _SURROGATE_PAIR.match(text, start) else 1)]
            raise ValueError(
                f"max_tokens {max_tokens} is too small: the character {char!r} at offset {start} "
                f"takes {encoding.count(char)} tokens"
            )
    return spans
