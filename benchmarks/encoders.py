"""Each library's fastest public calls, behind one interface.

A library is imported only when it is opened, so that start-up can be timed.
"""

import itertools
import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

PATTERNS = {
    "GPT-2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "o200k": (
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "Qwen3.5": (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
        r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "Kimi": (
        r"[\p{Han}]+"
        r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*"
        r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
        r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
}
PATTERN_NAMES = {"Qwen3.5": "qwen3.5", "Kimi": "kimi"}  # bpecore cannot tell these rank files
QUICKTOK_NAMES = {"cl100k": "cl100k_base", "o200k": "o200k_base", "Qwen3": "qwen3"}  # built in


def every(rows: Any, step: int) -> list[Any]:
    return [rows[i] for i in range(0, len(rows), step)]


class Encoder(NamedTuple):
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]
    batch: Callable[[list[str]], Any]
    # The ids of every nth text in a batch's result. This is not timed.
    sample: Callable[[Any, int], list[Any]] = every


def cut(flat: Any, offsets: Any, step: int) -> list[Any]:
    return [flat[start:end] for start, end in itertools.pairwise(offsets)][::step]


def open_bpecore(model: str, path: str, threads: int) -> Encoder:
    import bpecore

    tok = bpecore.load(path, pattern=PATTERN_NAMES.get(model, ...))
    return Encoder(tok.encode, tok.decode, lambda texts: tok.encode_batch(texts, threads=threads))


def open_sentencepiece(model: str, path: str, threads: int) -> Encoder:
    from sentencepiece import SentencePieceProcessor

    tok = SentencePieceProcessor(model_file=path)
    return Encoder(
        tok.encode,
        tok.decode,
        lambda texts: tok.encode(texts, return_type="numpy", num_threads=threads),
    )


def open_tiktoken(model: str, path: str, threads: int) -> Encoder:
    from tiktoken import Encoding, load

    os.environ["TIKTOKEN_CACHE_DIR"] = ""  # read the file itself
    if model == "GPT-2":
        pair = (str(Path(path).with_name(name)) for name in ("merges.txt", "vocab.json"))
        ranks = load.data_gym_to_mergeable_bpe_ranks(*pair)
    else:
        ranks = load.load_tiktoken_bpe(path)
    tok = Encoding(model, pat_str=PATTERNS[model], mergeable_ranks=ranks, special_tokens={})

    def batch(texts: list[str]) -> list[list[int]]:
        if threads == 1:  # faster than a pool of one
            return list(map(tok.encode_ordinary, texts))
        return tok.encode_ordinary_batch(texts, num_threads=threads)

    return Encoder(tok.encode_ordinary, tok.decode, batch)


def open_gigatoken(model: str, path: str, threads: int) -> Encoder:
    from gigatoken import Tokenizer

    if path.endswith(".json"):
        tok = Tokenizer(path)
    elif model == "Llama 2":
        tok = Tokenizer.from_sentencepiece(path)
    else:
        tok = Tokenizer.from_tiktoken(path, model.lower())
    return Encoder(
        lambda text: tok.encode(text).tolist(),
        lambda ids: tok.decode(ids).decode(errors="replace"),
        tok.encode_batch,
    )


def open_tokenizers(model: str, path: str, threads: int) -> Encoder:
    from tokenizers import Tokenizer

    tok = Tokenizer.from_file(path).compile()
    return Encoder(
        lambda text: tok.encode(text, add_special_tokens=False).ids,
        tok.decode,
        lambda texts: tok.encode_batch(texts, add_special_tokens=False),
        lambda result, step: [encoding.ids for encoding in every(result, step)],
    )


def open_tokie(model: str, path: str, threads: int) -> Encoder:
    from tokie import Tokenizer

    tok = Tokenizer.from_json(path) if path.endswith(".json") else Tokenizer.from_file(path)
    return Encoder(
        lambda text: tok.encode(text, add_special_tokens=False).ids,
        tok.decode,
        lambda texts: tok.encode_batch_flat(texts, add_special_tokens=False),
        lambda result, step: cut(result[0], [0, *result[1].cumsum().tolist()], step),
    )


def flat_encoder(tok: Any) -> Encoder:
    """fastokens and snaptokens have the same calls."""
    return Encoder(
        lambda text: tok.encode(text).ids,
        tok.decode,
        tok.encode_batch_flat,
        lambda result, step: cut(
            memoryview(result[0]).cast("I"), memoryview(result[1]).cast("Q"), step
        ),
    )


def open_fastokens(model: str, path: str, threads: int) -> Encoder:
    from fastokens import Tokenizer

    return flat_encoder(Tokenizer.from_file(path))


def open_snaptokens(model: str, path: str, threads: int) -> Encoder:
    from snaptokens import Tokenizer

    return flat_encoder(Tokenizer.from_file(path))


def open_quicktok(model: str, path: str, threads: int) -> Encoder:
    from quicktok import get_encoding

    tok = get_encoding(QUICKTOK_NAMES[model])
    return Encoder(
        tok.encode_ordinary,
        tok.decode,
        tok.encode_batch,
        lambda result, step: cut(result[0], result[1], step),
    )


def open_iree(model: str, path: str, threads: int) -> Encoder:
    from iree.tokenizer import Tokenizer

    tok = Tokenizer.from_file(path)
    return Encoder(tok.encode, tok.decode, lambda texts: list(map(tok.encode_to_array, texts)))


def open_splintr(model: str, path: str, threads: int) -> Encoder:
    from splintr import from_json

    tok = from_json(path)
    return Encoder(tok.encode_raw, tok.decode, lambda texts: list(map(tok.encode_raw, texts)))


def open_nanotoken(model: str, path: str, threads: int) -> Encoder:
    from nanotoken import Tokenizer

    tok = Tokenizer(path)
    return Encoder(
        lambda text: tok.encode(text, add_special_tokens=False).tolist(),
        tok.decode,
        lambda texts: tok.encode_batch(texts, add_special_tokens=False),
    )


# Those that take no number of threads use the cores that their process is pinned to.
OPEN = {
    "bpecore": open_bpecore,
    "sentencepiece": open_sentencepiece,
    "tiktoken": open_tiktoken,
    "gigatoken": open_gigatoken,
    "tokenizers": open_tokenizers,
    "tokie": open_tokie,
    "fastokens": open_fastokens,
    "snaptokens": open_snaptokens,
    "quicktok": open_quicktok,
    "iree": open_iree,
    "splintr": open_splintr,
    "nanotoken": open_nanotoken,
}


def open_app_call(library: str, name: str, path: str) -> Callable[[Any], Any]:
    """Return the call "offsets", "stream", "lookup" or "batch". It gives plain objects."""
    if library == "bpecore":
        tok = import_module(library).load(path)
        if name == "batch":
            return lambda texts: list(tok.encode_batch(texts))
        calls = {"offsets": tok.tokenize, "lookup": tok.id_to_token}
        return calls.get(name) or tok.stream_decoder().push
    if library == "iree":
        tok = import_module("iree.tokenizer").Tokenizer.from_file(path)
        return lambda text: tok.encode_rich(text).offsets.tolist()
    kind, plain = import_module(library).Tokenizer, {"add_special_tokens": False}
    tok = kind.from_json(path) if library == "tokie" else kind.from_file(path)
    if library == "tokenizers":
        tok = tok.compile()
    if name == "offsets":
        return lambda text: tok.encode_with_offsets(text, **plain).offsets
    if name == "batch":
        return lambda texts: [row.ids for row in tok.encode_batch(texts, **plain)]
    return tok.id_to_token if name == "lookup" else tok.decode_stream().step
