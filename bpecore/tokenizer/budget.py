"""Fitting text into a budget of tokens.

Part of a text can encode differently alone: it gains a dummy prefix, or its last word splits
another way. So a text's tokens only propose cuts, and each cut is checked by counting its part.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .._native import to_utf8
from .._util.arguments import whole_number
from .offsets import character_offsets

if TYPE_CHECKING:
    from .encoding import Encoding

_LOOK_AHEAD = 16  # tokens past the budget, so that the window's own end does not move the cut
_SPACE = re.compile(r"\s")
_TO_LAST_SPACE = re.compile(r".*\s", re.DOTALL)
_CHARACTER = re.compile("[\ud800-\udbff][\udc00-\udfff]|.", re.DOTALL)


class _Reach(NamedTuple):
    end: int  # of the longest part found that fits; its start if there is none
    edges: list[int]  # where its tokens start
    specials: list[range]  # the offsets that lie inside its special tokens


class _Cutter:
    def __init__(self, encoding: Encoding, text: str, max_tokens: int) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be str, not {type(text).__name__}")
        self._encoding, self._text, self._budget = encoding, text, max_tokens
        self._window = 1024 + 5 * max_tokens  # characters; it then follows the text

    def _fits(self, start: int, end: int, budget: int) -> bool:
        return self._encoding.count(self._text[start:end]) <= budget

    def reach(self, start: int) -> _Reach:
        """Find how far the budget goes from `start`, in time that follows the answer."""
        text, budget = self._text, self._budget
        while True:
            window = text[start : start + self._window]
            count, whole = self._encoding.count(window), start + len(window) == len(text)
            if whole and count <= budget:
                return _Reach(len(text), [], [])
            if whole or count > budget + _LOOK_AHEAD:
                break
            self._window *= 2
        data = to_utf8(window)
        every_span = self._encoding.spans(data)
        spans = every_span[: budget + _LOOK_AHEAD + 1]
        at, allowed = character_offsets(window, data), self._encoding.allowed
        self._window = at[spans[-1][2]] * 5 // 4 + _LOOK_AHEAD
        edges = [start + at[first] for _, first, _ in spans[: budget + 1]]
        specials = [
            range(start + at[a] + 1, start + at[b]) for i, a, b in every_span if i in allowed
        ]
        one = _CHARACTER.match(text, start)
        ends = [
            *islice(dict.fromkeys(reversed(edges)), _LOOK_AHEAD + 1),
            one.end() if one else start,
        ]
        end = next((end for end in ends if end > start and self._fits(start, end, budget)), start)
        if self._fits(start, end, budget - _LOOK_AHEAD - 1):
            further = self._furthest_fit(start, end, start + len(window))
            further = next((inside.start - 1 for inside in specials if further in inside), further)
            end = max(end, further)
            edges = [edge for edge in edges if edge <= end]
        return _Reach(end, edges, specials)

    def _furthest_fit(self, start: int, fitting: int, too_far: int) -> int:
        """Search by halves, for text whose tokens are a poor guide to where its parts can end.

        A normal form sorts a run of marks, so a token of the whole run may have come from anywhere.
        """

        def is_too_far(end: int) -> bool:
            return not self._fits(start, end, self._budget)

        end = fitting + bisect_left(range(fitting + 1, too_far), True, key=is_too_far)
        pair = _CHARACTER.match(self._text, end - 1) if end > fitting else None
        return end - 1 if pair and pair.end() > end else end

    def _at_space(self, at: int) -> bool:
        return bool(_SPACE.search(self._text, at - 1, at + 1)) or at == len(self._text)

    def best_end(self, start: int, reach: _Reach) -> int:
        """Move a cut back to whitespace, or else to punctuation."""
        text, end, half = self._text, reach.end, (start + reach.end) // 2
        if end == start or self._at_space(end):
            return end
        cuts = []
        if found := _TO_LAST_SPACE.match(text, start, end):
            word = found.end()
            # Half a part is not given up for a word that would be cut anyway.
            if word > half or self._word_fits(word):
                if text[word - 1] == " ":  # a space goes best with the word after it
                    cuts.append(word - 1)
                cuts.append(word)
        late = reach.edges[bisect_right(reach.edges, half) : bisect_right(reach.edges, end)]
        cuts += [at for at in late if unicodedata.category(text[at - 1]) == "Po"][-1:]
        cuts = [at for at in cuts if at > start and not any(at in s for s in reach.specials)]
        return next((at for at in cuts if self._fits(start, at, self._budget)), end)

    def _word_fits(self, start: int) -> bool:
        end = self.reach(start).end
        return end == len(self._text) or bool(_SPACE.search(self._text, start, end + 1))

    def overlap_start(self, start: int, end: int, reach: _Reach, overlap: int) -> int:
        """Find where the last `overlap` tokens of a part start, at a word if one starts there."""
        last = bisect_left(reach.edges, end)
        edges = [at for at in reach.edges[max(last - overlap, 0) : last] if at > start]
        edges.sort(key=lambda at: not self._at_space(at))
        return next((at for at in edges if self._fits(at, end, overlap)), end)


def truncate(encoding: Encoding, text: str, max_tokens: int) -> str:
    cutter = _Cutter(encoding, text, whole_number("max_tokens", max_tokens, 0))
    return text[: cutter.reach(0).end]


def chunk(encoding: Encoding, text: str, max_tokens: int, overlap: int) -> list[str]:
    max_tokens = whole_number("max_tokens", max_tokens, 1)
    overlap = whole_number("overlap", overlap, 0)
    if overlap >= max_tokens:
        raise ValueError(f"overlap must be less than max_tokens, {max_tokens}, but is {overlap}")
    cutter, parts = _Cutter(encoding, text, max_tokens), []
    start = done = 0
    while done < len(text):
        reach = cutter.reach(start)
        end = cutter.best_end(start, reach)
        if end > done:
            parts.append(text[start:end])
            start, done = cutter.overlap_start(start, end, reach, overlap), end
        elif start < done:  # the overlap leaves no room for what comes next
            start = done
        else:
            char = _CHARACTER.findall(text, start, start + 2)[0]
            raise ValueError(
                f"max_tokens {max_tokens} is too small: the character {char!r} at offset {start} "
                f"takes {encoding.count(char)} tokens"
            )
    return parts
