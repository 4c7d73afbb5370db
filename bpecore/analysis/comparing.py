"""What the same text costs under several tokenizers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from typing import Any

from .. import corpus
from .._native.block import Block, TokenUses
from ..model import Kind
from ..storage.stores import redacted
from ..tokenizer import Tokenizer
from ..tokenizer.internal import Encoding, encoding_of, model_of
from .merges import Data
from .survey import text_size

_SPACE_OR_X = bytes(32 if bytes([byte]).isspace() else ord("x") for byte in range(256))


def compare(
    models: Mapping[str, Tokenizer],
    files: corpus.Files,
    *,
    allowed_special: Collection[str] | str = (),
    threads: int | None = None,
    progress: bool = False,
    **reading: Any,
) -> Data:
    """Return `results`, a row for each file and model, and each two vocabularies' `overlap`.

    `models` maps a name to a tokenizer. A folder or a glob counts as one file. Every model gets
    the same documents: whole files, unless `document="line"`. Each model reads those of
    `allowed_special` that it has as special tokens.
    """
    if not isinstance(models, Mapping) or not all(
        isinstance(t, Tokenizer) for t in models.values()
    ):
        raise TypeError('models must map names to tokenizers, as in {"mine": bpecore.load(path)}')
    names = corpus.names_in(files)
    if not models or not names:
        raise ValueError("compare needs at least one model and one file")
    options, results = corpus.Reading.for_analysis(reading), []
    toks = list(models.values())
    encodings = _encodings(toks, allowed_special)
    with corpus.open_corpus(names, options, threads=threads, progress=progress) as whole:
        for name, parts in zip(names, whole.named, strict=True):
            rows = _measure(toks, encodings, replace(whole, parts=parts))
            results += [
                {"file": redacted(name), "model": model} | row
                for model, row in zip(models, rows, strict=True)
            ]
    return {
        "models": [
            {"name": n, "mode": t.mode, "vocab_size": t.vocab_size} for n, t in models.items()
        ],
        "results": results,
        "overlap": _overlap(models),
    }


def _encodings(toks: Sequence[Tokenizer], allowed: Collection[str] | str) -> list[Encoding]:
    if isinstance(allowed, str):
        return [encoding_of(tok, allowed_special=allowed) for tok in toks]
    for name in allowed:
        if not any(name in tok.special_tokens for tok in toks):
            raise ValueError(f"{name!r} is not a special token of any of the models")
    return [
        encoding_of(tok, allowed_special=[name for name in allowed if name in tok.special_tokens])
        for tok in toks
    ]


def _common_boundary(encodings: Sequence[Encoding], data: bytes, start: int) -> int:
    while True:
        found = [encoding.boundary(data, start) for encoding in encodings]
        if min(found) < 0 or min(found) == max(found):
            return min(found)
        start = max(found)


def _measure(
    toks: Sequence[Tokenizer], encodings: Sequence[Encoding], source: corpus.Corpus
) -> list[Data]:
    all_uses = [TokenUses(tok.vocab_size) for tok in toks]
    intact = [True] * len(toks)
    size, words, in_word = 0, 0, False

    def encode(block: Block) -> tuple[Block, list[memoryview]]:
        outputs = [encoding.block(block) for encoding in encodings]
        for n, tok in enumerate(toks):
            if intact[n] and not _round_trips(tok, block, *outputs[n]):
                intact[n] = False
        return block, [ids for ids, _ in outputs]

    for block, outputs in source.map(encode, partial(_common_boundary, encodings)):
        for uses, ids in zip(all_uses, outputs, strict=True):
            uses.add(ids)
        text = bytes(block.data) if block.ends is None else b" ".join(block.documents())
        marks = (b"x" if in_word else b" ") + text.translate(_SPACE_OR_X)
        size, words = size + text_size(block), words + marks.count(b" x")
        in_word = block.unfinished and marks.endswith(b"x")
    return [
        _row(tok, uses.counts(), size, words) | {"round_trips": same}
        for tok, uses, same in zip(toks, all_uses, intact, strict=True)
    ]


def _round_trips(tok: Tokenizer, block: Block, ids: memoryview, ends: memoryview) -> bool:
    decode = tok.decode_bytes
    for text, (start, end) in zip(block.documents(), pairwise([0, *ends]), strict=True):
        if block.continued and start == 0 < end:
            # Decoding may drop a space from a document's start, which this is not.
            if decode([ids[0], *ids[:end]]) != decode(ids[:1]) + text:
                return False
        elif decode(ids[start:end]) != text:
            return False
    return True


def _row(tok: Tokenizer, counts: Sequence[int], size: int, words: int) -> Data:
    model, tokens = model_of(tok), sum(counts)
    suffix = model.word_suffix.encode()
    used = [
        (model.tokens[i].removesuffix(suffix), model.kinds[i], count)
        for i, count in enumerate(counts)
        if count
    ]
    # In byte mode the like of a fallback is one byte of a longer character.
    lone = sum(n for t, kind, n in used if kind == Kind.BYTE or (len(t) == 1 and t[0] > 127))
    unknown = sum(n for _, kind, n in used if kind == Kind.UNKNOWN)
    return {
        "bytes": size,
        "words": words,
        "tokens": tokens,
        "bytes_per_token": _ratio(size, tokens),
        "tokens_per_word": _ratio(tokens, words),
        "byte_fallback_share": _ratio(lone, tokens),
        "unknown_share": _ratio(unknown, tokens),
    }


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _overlap(models: Mapping[str, Tokenizer]) -> list[Data]:
    vocabularies = {name: _vocabulary(tok) for name, tok in models.items() if len(models) > 1}
    rows = []
    for (a, left), (b, right) in combinations(vocabularies.items(), 2):
        shared = len(left & right)
        shares = [_ratio(shared, len(left)), _ratio(shared, len(right))]
        rows.append({"models": [a, b], "shared": shared, "shares": shares})
    return rows


def _vocabulary(tok: Tokenizer) -> set[bytes]:
    """The bytes of each token but the special ones, so that `▁the` and `Ġthe` are the same."""
    kinds, specials = (Kind.NORMAL, Kind.USER_DEFINED, Kind.BYTE), {*tok.special_tokens.values()}
    ids = (i for i, kind in enumerate(model_of(tok).kinds) if kind in kinds and i not in specials)
    return set(map(tok.token_bytes, ids))
