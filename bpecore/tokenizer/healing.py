"""Token healing: finding the ids of a prompt that hold whatever text follows it.

Where a pattern splits, those are the ids of the words that no further character can reach into.
Where none does, some token of the longer text starts at an offset from which the prompt's end
begins a token, and the ids before it are those of the text up to there. The stable ids are what
all such offsets agree on.
"""

from __future__ import annotations

import codecs
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from .._native import to_utf8
from .._util import public
from ..model import Added, Kind
from .decoding import decode_bytes

if TYPE_CHECKING:
    from .encoding import Encoding
    from .vocabulary import Vocabulary

# One character of each class that the named patterns tell apart, and the ends of contractions.
_PROBES = ("", *"sAe l1\n.'\u0301中")
_HEAD = 64  # bytes of a tail that are compared with tokens; the rest is taken to match
_MOST_RIVALS = 256
_NEARBY = 1024  # bytes before a prompt's end in which a place to cut it is sought


class _Table:
    """Tokens in the order of their bytes."""

    def __init__(self, texts: Sequence[bytes], ids: Iterable[int]) -> None:
        self.ids = sorted(ids, key=texts.__getitem__)
        self._by_id = texts
        self._texts = [texts[i] for i in self.ids]
        self._sizes = set(map(len, self._texts))
        self.longest = max(self._sizes, default=0)

    def consistent(self, wanted: bytes) -> list[int]:
        """Return the tokens that start with `wanted`, or that it starts with."""
        ranges = [(wanted, wanted + b"\xff" * (self.longest + 1))]
        ranges += [(wanted[:n], wanted[:n] + b"\0") for n in self._sizes if 0 < n < len(wanted)]
        texts, found = self._texts, []
        for low, high in ranges:
            found += self.ids[bisect_left(texts, low) : bisect_left(texts, high)]
        return found

    def has_longer(self, text: bytes, size: int) -> bool:
        """Tell whether a token of more than `size` bytes agrees with `text` as far as both go."""
        return any(len(self._by_id[i]) > size for i in self.consistent(text))

    def openings(self, text: bytes) -> dict[int, bytes]:
        """Map each offset from which the rest of `text` may begin a longer token to that token."""
        found = {}
        for at in range(max(len(text) - self.longest, 0), len(text)):
            head = text[at : at + _HEAD]
            place = bisect_left(self._texts, head + b"\0")
            if place < len(self._texts) and self._texts[place].startswith(head):
                found[at] = self._texts[place]
        return found


class Candidates:
    """A model's tokens, arranged for healing. Sorting them takes a while, so it is kept."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        model = vocabulary.model
        self.core = vocabulary.core
        self.kinds = model.kinds
        self.has_words = bool(model.patterns or model.word_suffix)
        self.byte_level = model.mode == "byte"
        self.is_unigram = model.algorithm == "unigram"
        self.texts = model.tokens
        if not self.byte_level:
            self.texts = [vocabulary.decoded(i) for i in range(len(model.kinds))]
        self.word_ends: frozenset[int] = frozenset()
        if suffix := model.word_suffix.encode():
            self.word_ends = frozenset(i for i, t in enumerate(self.texts) if t.endswith(suffix))
            self.texts = [text.removesuffix(suffix) for text in self.texts]
        self.ids = [i for i, text in enumerate(model.tokens) if text]
        special = set(vocabulary.specials.values())
        self.matched = {i for i, kind in enumerate(model.kinds) if kind == Kind.USER_DEFINED}
        self.matched |= {i for i, flags in model.added.items() if not flags & Added.SPECIAL}
        self.matched -= special
        # Unigram leaves user-defined symbols in the text, where a longer token can take them in.
        self.cut_out = self.matched.intersection(model.added) if self.is_unigram else self.matched
        never = (Kind.UNKNOWN, Kind.UNUSED)
        ordinary = (i for i in self.ids if i not in special and model.kinds[i] not in never)
        self.table = _Table(self.texts, ordinary)


class _Choices(NamedTuple):
    """All that a `Healing` needs to know of its tokenizer."""

    texts: Sequence[bytes]
    kinds: bytes
    ids: list[int]  # of every token
    ordinary: _Table
    specials: _Table  # those that the caller allowed
    word_ends: frozenset[int]  # the tokens with a word suffix, which `texts` leaves out


class _Fields(NamedTuple):
    ids: list[int]
    prefix: bytes
    allowed: list[int]


@public
class Healing(_Fields):
    """A prompt as stable `ids`, the `prefix` taken back, and the ids `allowed` to come next.

    An allowed token starts with the prefix, or is a start of it. Once the prefix is empty, every
    id is allowed.
    """

    if TYPE_CHECKING:
        _choices: _Choices
        _dummy: bytes  # a space that the next token has and the text has not

    def after(self, id: SupportsIndex, /) -> Healing:
        """Return what is left once the model has chosen `id`."""
        token = index(id)
        if token not in self.allowed:
            raise ValueError(
                f"id {token} is not allowed here: the text goes on {self.prefix!r:.60}"
            )
        size = len(self._choices.texts[token].removeprefix(self._dummy))
        return _healing(self._choices, [*self.ids, token], self.prefix[size:])

    def __getstate__(self) -> tuple[Any, ...] | None:
        """Store plain data, so that a pickle names no private class."""
        if not vars(self):  # it was made from its three fields alone
            return None
        texts, kinds, ids, ordinary, specials, word_ends = self._choices
        return list(texts), kinds, ids, ordinary.ids, specials.ids, word_ends, self._dummy

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # as the first release stored it
            old, specials = state["_vocabulary"], state["_specials"]
            tables = old.table._ids, specials._ids
            state = old.texts, old.kinds, old.ids, *tables, frozenset(), state["_dummy"]
        texts, kinds, ids, ordinary, specials, word_ends, self._dummy = state
        self._choices = _Choices(
            texts, kinds, ids, _Table(texts, ordinary), _Table(texts, specials), word_ends
        )


def _healing(choices: _Choices, ids: list[int], prefix: bytes, dummy: bytes = b"") -> Healing:
    if prefix:
        allowed = choices.ordinary.consistent(dummy + prefix)
        if dummy:  # decoding takes the dummy prefix off a piece, but not off a byte token
            allowed = [i for i in allowed if choices.kinds[i] != Kind.BYTE]
        if choices.word_ends:  # the word cannot end before the prefix does
            too_short = {i for i in allowed if len(choices.texts[i]) < len(dummy + prefix)}
            allowed = list(set(allowed) - (too_short & choices.word_ends))
        allowed = sorted(allowed + choices.specials.consistent(prefix))
    else:
        allowed = choices.ids.copy()
    healing = Healing(ids, prefix, allowed)
    healing._choices = choices
    healing._dummy = dummy
    return healing


def _shared(first: Sequence[object], others: Iterable[Sequence[object]]) -> int:
    """Count the items at the start that all lists have alike."""
    size = len(first)
    for other in others:
        low, size = 0, min(size, len(other))
        while low < size:  # comparing slices is far quicker than a loop over a long prompt
            middle = (low + size + 1) // 2
            same = first[low:middle] == other[low:middle]
            low, size = (middle, size) if same else (low, middle - 1)
    return size


def _last_part(encoding: Encoding, text: bytes, reach: int) -> bytes:
    """Leave out the start of a long text, but keep at least its last `reach` bytes."""
    far = len(text) - reach
    if far > _NEARBY and 0 < (cut := encoding.boundary(text, far - _NEARBY)) < far:
        return text[cut:]
    return text


def _loose_word_bytes(encoding: Encoding, text: bytes, continued: bool) -> int:
    """Return how many normalized bytes are in the last words, which more text could change."""
    probed = (encoding.words(text + probe.encode(), continued=continued) for probe in _PROBES)
    first, *others = ([(word.id, word.text) for word in words] for words in probed)
    return sum(len(spelled) for _, spelled in first[_shared(first, others) :])


def _settled_tokens(vocabulary: Candidates, encoding: Encoding, text: bytes) -> int:
    """Return how many bytes of one word are in tokens that stay whatever follows."""
    cuts = [
        at for at in vocabulary.table.openings(text) if vocabulary.byte_level or text[at] >> 6 != 2
    ]
    if len(cuts) > _MOST_RIVALS:
        return 0
    ids = encoding.unfinished_ids(text, continued=True)
    rivals = (encoding.unfinished_ids(text[:at], continued=True) for at in cuts)
    return sum(len(vocabulary.texts[i]) for i in ids[: _shared(ids, rivals)])


def _last_common_cut(table: _Table, text: bytes) -> int:
    """Return the last offset that no token can span, now or once the text goes on.

    Every path of a Unigram model passes there. Between such offsets the rounding of all earlier
    scores settles ties, so encoding only the end of the text would prove nothing.
    """
    cut = at = len(text)
    while at > max(cut - table.longest, 0):
        at -= 1
        if table.has_longer(text[at : at + table.longest], cut - at):
            cut = at
    return cut


def _unsettled(vocabulary: Candidates, encoding: Encoding, data: bytes, ids: list[int]) -> int:
    """Count the ids at the end that more text can change by splitting or merging otherwise."""

    def merges(i: int) -> bool:
        matched = i in vocabulary.cut_out or i in encoding.allowed
        return not matched and vocabulary.kinds[i] != Kind.UNKNOWN

    backwards = [vocabulary.texts[i] for i in takewhile(merges, reversed(ids))]
    if vocabulary.has_words:
        text = _last_part(encoding, data, vocabulary.table.longest)
        loose = _loose_word_bytes(encoding, text, continued=len(text) < len(data))
    elif vocabulary.is_unigram:
        text = b"".join(reversed(backwards))
        loose = len(text) - _last_common_cut(vocabulary.table, text)
    else:
        text = _last_part(encoding, b"".join(reversed(backwards)), vocabulary.table.longest)
        loose = len(text) - _settled_tokens(vocabulary, encoding, text)
    sizes = [0, *accumulate(map(len, backwards[:loose]))]
    return min(bisect_left(sizes, loose), len(backwards))


def heal(vocabulary: Candidates, encoding: Encoding, prompt: str | bytes) -> Healing:
    whole = to_utf8(prompt)
    data = whole[: codecs.utf_8_decode(whole, "ignore", False)[1]]  # less a character's first bytes
    ids = encoding.unfinished_ids(data)

    # The prompt may end inside a token that is matched as text, or on one that must stand alone.
    openings = _Table(vocabulary.texts, vocabulary.matched | encoding.allowed).openings(data)
    texts = [data[:at] + token for at, token in list(openings.items())[:_MOST_RIVALS]]
    longer = encoding.unfinished_ids(data + b"a")
    stable = _shared(ids, [longer, *map(encoding.unfinished_ids, texts)])
    stable = min(stable, len(ids) - _unsettled(vocabulary, encoding, data, ids))
    while Kind.UNKNOWN in (vocabulary.kinds[i] for i in ids[stable:]):  # its text is lost
        stable += 1

    tail, coming = (b"".join(vocabulary.texts[i] for i in x[stable:]) for x in (ids, longer))
    core = vocabulary.core
    hidden = decode_bytes(core, longer) == decode_bytes(core, ids[:stable]) + coming[1:]
    dummy = b" " if hidden and coming.startswith(b" ") else b""
    prefix = tail.removeprefix(dummy) + whole[len(data) :]
    specials = _Table(vocabulary.texts, encoding.allowed)
    choices = _Choices(
        vocabulary.texts,
        vocabulary.kinds,
        vocabulary.ids,
        vocabulary.table,
        specials,
        vocabulary.word_ends,
    )
    return _healing(choices, ids[:stable], prefix, dummy)
