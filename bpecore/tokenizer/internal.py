"""What the layers above may know of a `Tokenizer`, beyond its public methods.

Only this folder touches a tokenizer's private attributes, so they can change freely.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, TypeVar

from .._native import lib
from .._util import import_on_use
from .encoding import Encoding
from .tokenizer import Tokenizer

if TYPE_CHECKING:
    from .._native import words
    from ..model import Model, alphabet
else:
    import_on_use(globals(), ".._native.words", "..model.alphabet")

__all__ = [
    "Encoding",
    "best_paths",
    "encoding_of",
    "kept_with",
    "last_merges",
    "model_of",
    "normalize",
    "normalize_with_origins",
    "origins_of_normalized",
    "random_path",
    "uses_regex_package",
]

T = TypeVar("T")


def _checked(tok: Tokenizer) -> Tokenizer:
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"expected a Tokenizer, not {tok!r:.60}: open it with bpecore.load")
    return tok


def model_of(tok: Tokenizer) -> Model:
    """Return the model as plain data. It is parsed once, on first use."""
    return _checked(tok)._model


def encoding_of(
    tok: Tokenizer,
    *,
    bos: bool | str = False,
    eos: bool | str = False,
    allowed_special: str | Collection[str] = (),
    lossless: bool = False,
    dropout: float = 0.0,
    seed: int | None = None,
) -> Encoding:
    """Check the options of `encode` once, for work on many texts or on blocks of documents."""
    return _checked(tok)._encoding(
        bos=bos,
        eos=eos,
        allowed_special=allowed_special,
        lossless=lossless,
        dropout=dropout,
        seed=seed,
    )


def last_merges(tok: Tokenizer) -> dict[int, tuple[int, int]]:
    """Map each token that merging can reach to the pair that makes it, in order of id.

    A part past the vocabulary is a character that has no id.
    """
    return tok._model.last_merges(tok._core)


def normalize(tok: Tokenizer, data: bytes) -> bytes:
    """Return the text as sentencepiece's normalizer leaves it."""
    text, _ = tok._core.normalize(data)
    return text.replace(b" ", _space(tok))


def normalize_with_origins(tok: Tokenizer, data: bytes) -> tuple[bytes, list[int]]:
    """Return that text, and the offset in `data` of each of its bytes and of its end."""
    text, origins = tok._core.normalize(data, with_origins=True)
    space, widened = _space(tok), []
    for byte, origin in zip(text, origins, strict=False):
        widened += [origin] * (len(space) if byte == ord(" ") else 1)
    return text.replace(b" ", space), [*widened, origins[-1]]


def origins_of_normalized(tok: Tokenizer, data: bytes) -> list[int]:
    """Return those offsets for the normalized text as the core has it, with a space as one byte."""
    return tok._core.normalize(data, with_origins=True)[1]


def best_paths(tok: Tokenizer, data: bytes, most: int) -> list[words.Path]:
    """Return a Unigram model's best ways to spell a text, best first."""
    return words.best_paths(tok._core, data, most)


def random_path(tok: Tokenizer, data: bytes, alpha: float, seed: int) -> words.Path:
    """Draw one of all the ways, with odds of exp(`alpha` * score)."""
    return words.random_path(tok._core, data, alpha, seed)


def _space(tok: Tokenizer) -> bytes:
    return alphabet.SPACE_BYTES if tok._core.traits & lib.BPE_TRAIT_ESCAPES else b" "


def uses_regex_package(tok: Tokenizer) -> bool:
    """Tell whether some regex of the model has no automaton, so that only Python can run it."""
    return bool(tok._core.traits & lib.BPE_TRAIT_USES_ENGINE)


def kept_with(tok: Tokenizer, make: Callable[[Tokenizer], T]) -> T:
    """Return `make(tok)`, which is computed once and lasts as long as the tokenizer."""
    return tok._kept(make, tok)
