"""Token healing: finding the ids of a prompt that hold whatever text follows it.

With Llama 2, "The answer is someth" encodes as `▁The ▁answer ▁is ▁som eth`. The model has always
seen `▁something` as one token, so it does not know how to go on after `eth`. Healing gives:

    ids      ▁The ▁answer ▁is     every longer text starts with these
    prefix   b" someth"           the text of the tokens that were taken back
    allowed  ▁something, which starts with the prefix, and ▁some, ▁so and others that it starts with

A token is taken back if more text could change it in one of two ways: by finishing or undoing an
added token, or by splitting or merging the ordinary text otherwise.
"""

from __future__ import annotations

import codecs
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice, takewhile
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from .._native import to_utf8
from .._util import public
from ..model import Added, Kind, Model, alphabet
from ..model.known_patterns import scanner_for
from .decoding import decode_bytes
from .encoding import Encoding
from .vocabulary import Vocabulary

# One character of each class that the named patterns tell apart, and the ends of contractions.
_PROBES = "sAe l1\n.'\u0301中"
_HEAD = 64  # bytes of a prompt's end that are compared with tokens; the rest is taken to match
_MOST_RIVALS = 256  # other texts to encode and compare with the prompt
_NEARBY = 256  # bytes before a prompt's end in which a place to cut it is sought


class _SortedTokens:
    """Some tokens, in the order of their bytes."""

    def __init__(self, texts: Sequence[bytes], ids: Iterable[int]) -> None:
        self.ids = sorted(ids, key=texts.__getitem__)
        self._by_id = texts
        self._texts = [texts[i] for i in self.ids]
        self._sizes = set(map(len, self._texts))
        self.longest = max(self._sizes, default=0)

    def agreeing_with(self, wanted: bytes) -> list[int]:
        """Return the tokens that start with `wanted`, or that it starts with."""
        ranges = [(wanted, wanted + b"\xff" * (self.longest + 1))]
        ranges += [(wanted[:n], wanted[:n] + b"\0") for n in self._sizes if 0 < n < len(wanted)]
        texts, found = self._texts, []
        for low, high in ranges:
            found += self.ids[bisect_left(texts, low) : bisect_left(texts, high)]
        return found

    def begun_by(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        """Yield each offset from which the rest of `text` begins a longer token, and one such."""
        for at in range(max(len(text) - self.longest, 0), len(text) + 1):
            head = text[at : at + _HEAD]
            place = bisect_right(self._texts, head)
            if place < len(self._texts) and self._texts[place].startswith(head):
                yield at, self._texts[place]

    def last_certain_cut(self, text: bytes) -> int:
        """Return the last offset that no token can span, now or once the text goes on."""
        cut = at = len(text)
        while at > max(cut - self.longest, 0):
            at -= 1
            tokens = self.agreeing_with(text[at : at + self.longest])
            if any(at + len(self._by_id[i]) > cut for i in tokens):
                cut = at
        return cut


# ---- The result ----


class _Choices(NamedTuple):
    """All that a `Healing` needs to know of its tokenizer."""

    texts: Sequence[bytes]  # by id
    kinds: bytes
    ids: list[int]  # of every token
    ordinary: _SortedTokens
    matched: _SortedTokens  # added tokens and allowed special ones, which take no dummy prefix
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
        _dummy_prefix: bytes  # a space that the next token has and the text has not

    def after(self, id: SupportsIndex, /) -> Healing:
        """Return what is left once the model has chosen `id`."""
        token = index(id)
        if token not in self.allowed:
            raise ValueError(
                f"id {token} is not allowed here: the text goes on {self.prefix!r:.60}"
            )
        size = len(self._choices.texts[token].removeprefix(self._dummy_prefix))
        return _healing(self._choices, [*self.ids, token], self.prefix[size:])

    def __getstate__(self) -> tuple[Any, ...] | None:
        """Store plain data, so that a pickle names no private class."""
        if not vars(self):  # it was made from its three fields alone
            return None
        texts, kinds, ids, ordinary, matched, word_ends = self._choices
        return list(texts), kinds, ids, ordinary.ids, matched.ids, word_ends, self._dummy_prefix

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # as the first release stored it
            old, specials = state["_vocabulary"], state["_specials"]
            tables = old.table._ids, specials._ids
            state = old.texts, old.kinds, old.ids, *tables, frozenset(), state["_dummy"]
        texts, kinds, ids, ordinary, matched, word_ends, self._dummy_prefix = state
        ordinary, matched = _SortedTokens(texts, ordinary), _SortedTokens(texts, matched)
        self._choices = _Choices(texts, kinds, ids, ordinary, matched, word_ends)


def _healing(choices: _Choices, ids: list[int], prefix: bytes, dummy: bytes = b"") -> Healing:
    if prefix:
        allowed = choices.ordinary.agreeing_with(dummy + prefix)
        if dummy:  # decoding takes the dummy prefix off a piece, but not off a byte token
            allowed = [i for i in allowed if choices.kinds[i] != Kind.BYTE]
        if choices.word_ends:  # the word cannot end before the prefix does
            too_short = {i for i in allowed if len(choices.texts[i]) < len(dummy + prefix)}
            allowed = list(set(allowed) - (too_short & choices.word_ends))
        allowed = sorted({*allowed, *choices.matched.agreeing_with(prefix)})
    else:
        allowed = choices.ids.copy()
    healing = Healing(ids, prefix, allowed)
    healing._choices = choices
    healing._dummy_prefix = dummy
    return healing


# ---- Finding the stable ids ----


def _common_start(first: Sequence[object], others: Iterable[Sequence[object]]) -> int:
    """Count the items at the start that all lists have alike."""
    size = len(first)
    for other in others:
        low, size = 0, min(size, len(other))
        while low < size:  # comparing slices is far quicker than a loop over a long prompt
            middle = (low + size + 1) // 2
            same = first[low:middle] == other[low:middle]
            low, size = (middle, size) if same else (low, middle - 1)
    return size


def _text_of(model: Model, token: bytes, kind: int) -> bytes:
    """Return the normalized text that a token stands for."""
    if model.mode == "byte" or not token:
        return token
    if kind == Kind.BYTE:  # spelled as <0x0A>
        return bytes([alphabet.byte_of(token)])
    return token.replace(alphabet.SPACE_BYTES, b" ")


class Healer:
    """A model's tokens, arranged for healing. Sorting them takes a while, so it is kept."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._core = vocabulary.core
        self._model = model = vocabulary.model
        if model.algorithm == "wordpiece" or model.subword_prefix:
            raise ValueError(
                "heal needs tokens that spell the prompt, and this model drops the spaces between "
                "words and marks the tokens inside them, as WordPiece does: use encode"
            )
        texts = [_text_of(model, *token) for token in zip(model.tokens, model.kinds, strict=True)]
        suffix = model.word_suffix.encode()
        word_ends = frozenset(i for i, text in enumerate(texts) if suffix and text.endswith(suffix))
        texts = [text.removesuffix(suffix) for text in texts]

        special = set(vocabulary.specials.values())
        user_defined = {i for i, kind in enumerate(model.kinds) if kind == Kind.USER_DEFINED}
        self._added = (user_defined | model.added.keys()) - special  # these always match
        # Unigram leaves user-defined symbols in the text, where a longer token can take them in.
        self._cut_out = (
            model.added.keys() - special if model.algorithm == "unigram" else self._added
        )

        # A custom pattern may treat any character that it names apart.
        self._is_custom = not scanner_for(model.patterns)
        named = {char for char in repr(model.patterns) if not (char.isascii() and char.isalnum())}
        self._probes = {*_PROBES, *named} if self._is_custom else set(_PROBES)

        ids = [i for i, token in enumerate(model.tokens) if token]
        never = (Kind.UNKNOWN, Kind.UNUSED)
        usable = (i for i in ids if i not in special and model.kinds[i] not in never)
        ordinary, unset = _SortedTokens(texts, usable), _SortedTokens(texts, ())
        self._choices = _Choices(texts, model.kinds, ids, ordinary, unset, word_ends)

    def heal(self, encoding: Encoding, prompt: str | bytes) -> Healing:
        texts, kinds = self._choices.texts, self._choices.kinds
        given = to_utf8(prompt)
        whole_characters = codecs.utf_8_decode(given, "ignore", False)[1]
        data, cut_character = given[:whole_characters], given[whole_characters:]

        ids = encoding.unfinished_ids(data)
        with_letter = encoding.unfinished_ids(data + b"a")  # it undoes a token that stands alone
        rivals = map(encoding.unfinished_ids, self._with_added_tokens(encoding, data))
        stable = _common_start(ids, [with_letter, *rivals])
        stable = min(stable, self._stable_in_ordinary_text(encoding, data, ids))
        if with_letter[: len(ids)] != ids:
            stable = min(stable, self._stable_in_ordinary_text(encoding, data + b"a", with_letter))
        while Kind.UNKNOWN in (kinds[i] for i in ids[stable:]):  # its text is lost, so it stays
            stable += 1

        # If the next token starts the text, decoding drops its first space. That is seen with the
        # letter added, so that there is a next token.
        upcoming = b"".join(texts[i] for i in with_letter[stable:])
        without_space = decode_bytes(self._core, ids[:stable]) + upcoming[1:]
        is_dropped = upcoming[:1] == b" " and decode_bytes(self._core, with_letter) == without_space
        dummy = b" " if is_dropped else b""

        prefix = b"".join(texts[i] for i in ids[stable:]).removeprefix(dummy) + cut_character
        matched = _SortedTokens(texts, (self._added & self._model.added.keys()) | encoding.allowed)
        return _healing(self._choices._replace(matched=matched), ids[:stable], prefix, dummy)

    def _allowed(self, encoding: Encoding) -> frozenset[int]:
        """Return the allowed special tokens, and the unknown token, which "all" matches too."""
        unknown = self._model.kinds.find(Kind.UNKNOWN)
        if encoding.allowed and unknown >= 0:
            return encoding.allowed | {unknown}
        return encoding.allowed

    def _with_added_tokens(self, encoding: Encoding, data: bytes) -> Iterator[bytes]:
        """Yield the prompt with an added token that it begins, or that takes its last spaces."""
        # Tokens of one kind and with the same flags have the same effect on the text before them.
        groups: dict[tuple[int, int], list[int]] = {}
        for i in self._added | self._allowed(encoding):
            groups.setdefault((self._model.kinds[i], self._model.added.get(i, 0)), []).append(i)
        for (_, flags), ids in groups.items():
            for at, token in islice(
                _SortedTokens(self._choices.texts, ids).begun_by(data), _MOST_RIVALS
            ):
                if at < len(data) or flags & Added.LSTRIP:
                    yield data[:at] + token

    def _stable_in_ordinary_text(self, encoding: Encoding, data: bytes, ids: list[int]) -> int:
        """Count the ids that stay however more text is split and merged."""
        if self._model.patterns or self._model.word_suffix:
            _, starts, _ = encoding.span_columns(data, unfinished=True)
            loose_from = self._start_of_loose_words(encoding, data)
            return len(ids) if loose_from is None else bisect_left(starts, loose_from)

        def is_ordinary(i: int) -> bool:
            if self._model.added.get(i, 0) & Added.SINGLE_WORD:  # merging may have made it
                return True
            is_matched = i in self._cut_out or i in encoding.allowed
            return not is_matched and self._model.kinds[i] != Kind.UNKNOWN

        backwards = [self._choices.texts[i] for i in takewhile(is_ordinary, reversed(ids))]
        word = b"".join(reversed(backwards))
        if self._model.algorithm == "unigram":  # the rounding of all earlier scores settles ties
            loose = len(word) - self._choices.ordinary.last_certain_cut(word)
        else:
            loose = self._loose_bytes_of_word(encoding, word[self._near_end(encoding, word) :])
        sizes = [0, *accumulate(map(len, backwards[:loose]))]
        return len(ids) - min(bisect_left(sizes, loose), len(backwards))

    def _near_end(self, encoding: Encoding, text: bytes) -> int:
        """Return an offset before which a long text has no bearing on its last tokens, or 0."""
        reach = len(text) - self._choices.ordinary.longest
        if reach > _NEARBY and 0 < (cut := encoding.boundary(text, reach - _NEARBY)) < reach:
            return cut
        return 0

    def _start_of_loose_words(self, encoding: Encoding, data: bytes) -> int | None:
        """Return where the first word starts that more text could change, if there is one."""
        base = self._near_end(encoding, data)

        def split(more: str) -> list[tuple[int | None, bytes]]:
            words = encoding.words(data[base:] + more.encode(), continued=base > 0)
            return [(word.id, word.text) for word in words]

        words = encoding.words(data[base:], continued=base > 0)
        last_character = data[-4:].decode(errors="ignore")[-1:]
        stable = _common_start(split(""), map(split, {*self._probes, last_character}))
        if self._is_custom:  # it may join any words, which matters where a token would span them
            cut = self._choices.ordinary.last_certain_cut(b"".join(word.text for word in words))
            ends = list(accumulate(len(word.text) for word in words))
            stable = min(stable, bisect_right(ends, cut))
        return base + words[stable].start if stable < len(words) else None

    def _loose_bytes_of_word(self, encoding: Encoding, word: bytes) -> int:
        """Count the bytes at a word's end whose tokens BPE could merge otherwise.

        Some token of the longer text starts where the rest of the word begins a token, and the
        ids before it are those of the word up to there. What all such places agree on is stable.
        """
        cuts = [at for at, _ in self._choices.ordinary.begun_by(word) if at < len(word)]
        if self._model.mode == "codepoint":
            cuts = [at for at in cuts if word[at] & 0xC0 != 0x80]  # not inside a character
        if len(cuts) > _MOST_RIVALS:
            return len(word)
        ids = encoding.unfinished_ids(word, continued=True)
        rivals = (encoding.unfinished_ids(word[:at], continued=True) for at in cuts)
        return len(word) - sum(
            len(self._choices.texts[i]) for i in ids[: _common_start(ids, rivals)]
        )
