"""OpenAI's published encodings: where each file is, its digest, and what it does not hold."""

from __future__ import annotations

import json
from typing import NamedTuple

from ..model.alphabet import unspell
from ..model.known_patterns import PATTERNS
from . import load
from .core import Encoding

ENCODINGS: dict[str, Encoding] = {}  # those that have been made

_SITE = "https://openaipublic.blob.core.windows.net/"
_GPT2_FILE = "gpt-2/encodings/main/encoder.json"
_DIGESTS = {
    _GPT2_FILE: "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    "encodings/r50k_base.tiktoken": (
        "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"
    ),
    "encodings/p50k_base.tiktoken": (
        "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"
    ),
    "encodings/cl100k_base.tiktoken": (
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
    ),
    "encodings/o200k_base.tiktoken": (
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
    ),
}


class _Published(NamedTuple):
    file: str
    pattern: str
    special_tokens: dict[str, int]  # without the `<|` and `|>`


def _in_turn(first_id: int, names: str) -> dict[str, int]:
    return {name: i for i, name in enumerate(names.split(), first_id)}


_FIM = "fim_prefix fim_middle fim_suffix"
_GPT2 = {"endoftext": 50256}
_CL100K = _in_turn(100257, f"endoftext {_FIM}") | {"endofprompt": 100276}
_O200K = {"endoftext": 199999, "endofprompt": 200018}
_CHAT = {"startoftext": 199998, "call": 200012}
_CHAT |= _in_turn(200002, "return constrain") | _in_turn(200005, "channel start end message")
_RESERVED = {f"reserved_{i}": i for i in range(200000, 201088) if i not in _CHAT.values()}

_PUBLISHED = {
    "gpt2": _Published(_GPT2_FILE, "gpt2", _GPT2),
    "r50k_base": _Published("encodings/r50k_base.tiktoken", "gpt2", _GPT2),
    "p50k_base": _Published("encodings/p50k_base.tiktoken", "gpt2", _GPT2),
    "p50k_edit": _Published("encodings/p50k_base.tiktoken", "gpt2", _GPT2 | _in_turn(50281, _FIM)),
    "cl100k_base": _Published("encodings/cl100k_base.tiktoken", "cl100k", _CL100K),
    "o200k_base": _Published("encodings/o200k_base.tiktoken", "o200k", _O200K),
    "o200k_harmony": _Published(
        "encodings/o200k_base.tiktoken", "o200k", _O200K | _CHAT | _RESERVED
    ),
}


def list_encoding_names() -> list[str]:
    """Return the names that `get_encoding` takes."""
    return list(_PUBLISHED)


def get_encoding(encoding_name: str) -> Encoding:
    """Return a published encoding, the same one each time. Its file is downloaded once."""
    if not isinstance(encoding_name, str) or encoding_name not in _PUBLISHED:
        raise ValueError(
            f"unknown encoding {encoding_name!r:.60}: use {', '.join(_PUBLISHED)}. Plugins in "
            "tiktoken_ext are not offered: pass what the plugin returns to Encoding"
        )
    if encoding_name not in ENCODINGS:  # two threads may both make it, but they get the same one
        file, pattern, special_tokens = _PUBLISHED[encoding_name]
        made = Encoding(
            encoding_name,
            pat_str=PATTERNS[pattern],
            mergeable_ranks=_ranks(file),
            special_tokens={f"<|{name}|>": i for name, i in special_tokens.items()},
        )
        made._remake = get_encoding
        ENCODINGS.setdefault(encoding_name, made)
    return ENCODINGS[encoding_name]


def _ranks(file: str) -> dict[bytes, int]:
    if file != _GPT2_FILE:
        return load.load_tiktoken_bpe(_SITE + file, _DIGESTS[file])
    vocab = json.loads(load.read_file_cached(_SITE + file, _DIGESTS[file]))
    del vocab["<|endoftext|>"]
    return {unspell(name) or b"": rank for name, rank in vocab.items()}
