"""tiktoken's `Encoding`, over a `Tokenizer`.

Special tokens are sought here and not in the core. tiktoken's rules for them are wider than a
model's: several names may share an id, and a name may also be an ordinary token.
"""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Literal, NoReturn

from .._util import import_module
from .._util.cached import cached_property
from .._util.warning import warn
from ..formats.reading import by_id, kinds_of
from ..model import Behavior, Kind, Model, Split
from ..steps.pattern_names import from_tiktoken, leaves_no_gaps
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of, model_of

Allowed = Literal["all"] | Set[str]
Disallowed = Literal["all"] | Collection[str]

_NONE: frozenset[str] = frozenset()
_ID_LIMIT = 2**32
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Encoding:
    """A byte-level tokenizer made of a split pattern, ranks and special tokens."""

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        self.name = name
        # tiktoken's own recipe for extending an encoding reads these three.
        self._pat_str = pat_str
        self._mergeable_ranks = mergeable_ranks
        self._special_tokens = special_tokens
        self._tokenizer = Tokenizer(_model(pat_str, mergeable_ranks, special_tokens).to_bytes())
        self.max_token_value = max([*mergeable_ranks.values(), *special_tokens.values()])
        count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == count == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, but there are {count} tokens and the "
                f"last id is {self.max_token_value}"
            )
        self._special_bytes = {i: text.encode() for text, i in reversed(special_tokens.items())}
        self._specials = frozenset(special_tokens)
        # A text without this has no special token. Any start serves where there are none.
        self._special_start = os.path.commonprefix(list(special_tokens) or ["<|"])  # noqa: RUF071
        self._encode = self._tokenizer.encode
        # What a pickle calls with the name. `get_encoding` puts itself here.
        self._remake: Callable[[str], Encoding] = partial(
            Encoding,
            pat_str=pat_str,
            mergeable_ranks=mergeable_ranks,
            special_tokens=special_tokens,
        )

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __getstate__(self) -> tuple[Callable[[str], Encoding], str]:
        return self._remake, self.name

    def __setstate__(self, state: tuple[Callable[[str], Encoding], str]) -> None:
        remake, name = state
        vars(self).update(vars(remake(name)))

    # ---- Text to ids ----

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """Return the ids of `text`.

        The text of a special token gives its id if it is in `allowed_special`, and a `ValueError`
        if it is in `disallowed_special`, where "all" means all others. Else it is ordinary text.
        """
        has_defaults = allowed_special is _NONE and disallowed_special == "all"
        if has_defaults and type(text) is str and self._special_start not in text:
            return self._encode(text)
        return self._encode_around(text, *self._rules(allowed_special, disallowed_special))

    def _rules(
        self, allowed: Allowed, disallowed: Disallowed
    ) -> tuple[frozenset[str], frozenset[str]]:
        """Return the special tokens to encode as such, and the texts to refuse."""
        if allowed == "all":
            return self._specials, _NONE if disallowed == "all" else frozenset(disallowed or ())
        if not isinstance(allowed, Set):
            raise TypeError(f'allowed_special must be "all" or a set, not {allowed!r:.60}')
        known = self._specials.intersection(allowed)
        if disallowed == "all":
            return known, self._specials - known if known else self._specials
        return known, frozenset(disallowed or ())

    def _encode_around(
        self, text: str, allowed: frozenset[str], refused: frozenset[str]
    ) -> list[int]:
        self._refuse(text, refused)
        if not allowed or self._special_start not in text:
            return self._encode(text)
        first, *rest = _any_of(allowed).split(text)
        ids = self._encode(first)
        for special, after in zip(rest[::2], rest[1::2], strict=True):
            ids.append(self._special_tokens[special])
            ids += self._encode(after)
        return ids

    def _refuse(self, text: str, refused: frozenset[str]) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        if refused and (found := _any_of(refused).search(text)):
            raise ValueError(
                f"the text holds the disallowed special token {found[0]!r}: pass "
                f"allowed_special={{{found[0]!r}}} for its id, or disallowed_special=() to encode "
                "it as ordinary text"
            )

    def encode_ordinary(self, text: str) -> list[int]:
        """Return the ids of `text`, in which a special token's text is ordinary text."""
        if type(text) is not str:
            self._refuse(text, _NONE)
        return self._encode(text)

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> Any:
        """Return what `encode` does, as a NumPy array of `uint32`."""
        allowed, refused = self._rules(allowed_special, disallowed_special)
        self._refuse(text, refused)
        ids: Sequence[int]
        if allowed and self._special_start in text:
            ids = self._encode_around(text, allowed, _NONE)
        else:
            ids = self._tokenizer.encode_batch([text], threads=1).ids
        return import_module("numpy").array(ids, "uint32")

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        """Return what `encode` does for each text, on up to `num_threads` threads."""
        _check_threads(num_threads)
        allowed, refused = self._rules(allowed_special, disallowed_special)
        texts = list(text)
        for each in texts:
            self._refuse(each, refused)
        marked = [bool(allowed) and self._special_start in each for each in texts]
        plain = [each for each, is_marked in zip(texts, marked, strict=True) if not is_marked]
        rows = iter(self._tokenizer.encode_batch(plain, threads=num_threads))
        return [
            self._encode_around(each, allowed, _NONE) if is_marked else next(rows)
            for each, is_marked in zip(texts, marked, strict=True)
        ]

    def encode_ordinary_batch(
        self, text: Iterable[str], *, num_threads: int = 8
    ) -> list[list[int]]:
        """Return what `encode_ordinary` does for each text, on up to `num_threads` threads."""
        return self.encode_batch(text, num_threads=num_threads, disallowed_special=())

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """Return the id of one token, special or not. Anything else is a `KeyError`."""
        token = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        if not isinstance(token, bytes):
            raise TypeError(f"a token is a str or bytes, not {type(token).__name__}")
        if token in self._mergeable_ranks:
            return self._mergeable_ranks[token]
        with suppress(KeyError, UnicodeDecodeError):
            return self._special_tokens[token.decode()]
        raise KeyError(token)

    def encode_with_unstable(self, text: str, **options: Any) -> NoReturn:
        """Not offered: `Tokenizer.heal` does this job."""
        raise NotImplementedError(
            "bpecore.tiktoken does not offer encode_with_unstable: use bpecore's Tokenizer.heal, "
            "or tiktoken itself"
        )

    # tiktoken's own tests, and programs that handle raw bytes, call the next two.

    def _encode_single_piece(self, text_or_bytes: str | bytes) -> list[int]:
        """Return the ids of one word, which the pattern does not split."""
        return self._unsplit.encode(text_or_bytes)

    def _encode_bytes(self, text: bytes) -> list[int]:
        """Return the ids of any bytes.

        Only the valid UTF-8 at the start is split. Its last word and all that follows are merged
        as one word. If that starts with a blank token, so do the blank tokens before it.
        """
        try:
            return self._encode(text.decode())
        except UnicodeDecodeError as error:
            valid, rest = text[: error.start], text[error.start :]
        ids, words = self._encode(valid), encoding_of(self._tokenizer).words(valid)
        kept = len(ids) - len(self._encode_single_piece(words[-1].text)) if words else 0
        if kept < len(ids) and self._is_blank(ids[kept]):
            while kept and self._is_blank(ids[kept - 1]):
                kept -= 1
        return ids[:kept] + self._encode_single_piece(self.decode_bytes(ids[kept:]) + rest)

    def _is_blank(self, token: int) -> bool:
        return not self.decode_single_token_bytes(token).strip(b" \n\t")

    @cached_property
    def _unsplit(self) -> Tokenizer:
        return Tokenizer(replace(model_of(self._tokenizer), patterns=()).to_bytes())

    # ---- Ids to text ----

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """Return the text of `tokens`. `errors` treats a cut character as `bytes.decode` does."""
        return self.decode_bytes(tokens).decode("utf-8", errors)

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        """Return the bytes of `tokens`. An id with no token is a `KeyError`."""
        if type(tokens) is not list:
            if isinstance(tokens, str | Mapping) or not hasattr(tokens, "__getitem__"):
                raise TypeError(f"tokens must be a sequence of ids, not {type(tokens).__name__}")
            tokens = tokens.tolist() if hasattr(tokens, "tolist") else list(tokens)
        try:
            return self._tokenizer.decode_bytes(tokens)
        except ValueError:  # a special token that the core does not hold, or a wrong id
            ids = list(map(_checked_id, tokens))
        return b"".join(self.decode_tokens_bytes(ids))

    def decode_single_token_bytes(self, token: int) -> bytes:
        """Return the bytes of one token, special or not."""
        i = _checked_id(token)
        with suppress(ValueError):
            return self._tokenizer.token_bytes(i)
        if i == self._mergeable_ranks.get(b""):  # the core holds no empty token
            return b""
        if i not in self._special_bytes:
            raise KeyError(f"{self.name} has no token with id {i}")
        return self._special_bytes[i]

    def decode_tokens_bytes(self, tokens: Iterable[int]) -> list[bytes]:
        """Return the bytes of each token."""
        return list(map(self.decode_single_token_bytes, tokens))

    def decode_with_offsets(self, tokens: Iterable[int]) -> tuple[str, list[int]]:
        """Return the text, which must be valid, and the character in which each token starts."""
        parts = self.decode_tokens_bytes(tokens)
        text, offsets, begun = b"".join(parts).decode(), [], 0
        for part in parts:
            offsets.append(begun - 1 if part[0] in _CONTINUATION_BYTES else begun)
            begun += len(part.translate(None, _CONTINUATION_BYTES))
        return text, offsets

    def decode_batch(
        self, batch: Iterable[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        """Return what `decode` does for each row. It needs only one thread."""
        _check_threads(num_threads)
        return [self.decode(row, errors) for row in batch]

    def decode_bytes_batch(
        self, batch: Iterable[Sequence[int]], *, num_threads: int = 8
    ) -> list[bytes]:
        """Return what `decode_bytes` does for each row. It needs only one thread."""
        _check_threads(num_threads)
        return list(map(self.decode_bytes, batch))

    # ---- The vocabulary ----

    def token_byte_values(self) -> list[bytes]:
        """Return the bytes of every ordinary token, sorted."""
        return sorted(self._mergeable_ranks)

    def is_special_token(self, token: int) -> bool:
        """Tell whether an id is a special token's."""
        if not isinstance(token, int):
            raise AssertionError(f"an id is an int, not {type(token).__name__}")
        return token in self._special_bytes

    @property
    def special_tokens_set(self) -> set[str]:
        """The texts of the special tokens."""
        return set(self._special_tokens)

    @property
    def eot_token(self) -> int:
        """The id of `<|endoftext|>`."""
        return self._special_tokens["<|endoftext|>"]

    @property
    def n_vocab(self) -> int:
        """The highest id plus one."""
        return self.max_token_value + 1


def _model(pattern: str, ranks: dict[bytes, int], special_tokens: dict[str, int]) -> Model:
    """Make a model of the ranks, and of each special token whose text and id are free."""
    if not isinstance(pattern, str) or not set(map(type, ranks)) <= {bytes}:
        raise TypeError("pat_str must be a str, and the keys of mergeable_ranks bytes")
    taken = {i for token, i in ranks.items() if token}
    named = {i: text.encode() for text, i in reversed(special_tokens.items()) if i not in taken}
    specials = {token: i for i, token in named.items() if token and token not in ranks}
    ids = {token: i for token, i in (ranks | specials).items() if token}
    tokens = by_id(list(ids), list(ids.values()), "rank")
    kinds = kinds_of(tokens)
    for i in specials.values():
        kinds[i] = Kind.CONTROL
    regex = from_tiktoken(pattern)
    patterns: list[str | Split] = [regex]
    if not leaves_no_gaps(regex):
        warn(f"text that the pattern {pattern[:80]!r} does not match is dropped, as in tiktoken")
        patterns = [Split(regex, Behavior.REMOVED, invert=True)]
    return Model(
        mode="byte", tokens=tokens, kinds=bytes(kinds), whole_words=True, patterns=patterns
    )


@lru_cache(maxsize=128)
def _any_of(texts: frozenset[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True)))})")


def _checked_id(token: Any) -> int:
    i = operator.index(token)
    if not 0 <= i < _ID_LIMIT:
        raise OverflowError(f"id {i} is not an unsigned 32-bit integer")
    return i


def _check_threads(num_threads: int | None) -> None:
    if num_threads is not None and num_threads < 1:
        raise ValueError(f"num_threads must be 1 or more, not {num_threads}")
