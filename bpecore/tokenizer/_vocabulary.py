"""Looking tokens up, and spelling them as their ecosystem does."""

from __future__ import annotations

from operator import index
from typing import TYPE_CHECKING, SupportsIndex

from .._native import Core, check, ffi, lib, to_utf8
from ..model import _alphabet

if TYPE_CHECKING:
    from ..model import Model
    from . import Tokenizer

_NO_PART = 0xFFFFFFFF


def find(tok: Tokenizer, token: str) -> int | None:
    if not isinstance(token, str):
        raise TypeError(f"a token is spelled as a str, not {type(token).__name__}")
    core = tok._core
    if core.byte_level:
        if "matched" not in tok._cache:
            ids = [i for i, kind in enumerate(tok._model.kinds) if kind == lib.BPE_USER_DEFINED]
            tok._cache["matched"] = {tok.id_to_token(i): i for i in ids} | tok.special_tokens
        if token in tok._cache["matched"]:
            return int(tok._cache["matched"][token])
    text = (_alphabet.unspell(token) or b"") if core.byte_level else to_utf8(token)
    found: int = lib.bpe_token_to_id(core.model, text, len(text))
    return found if found >= 0 and tok.id_to_token(found) == token else None


def decoded(tok: Tokenizer, token: SupportsIndex) -> bytes:
    text, kind = tok._core.token(index(token)), tok._core.kind(index(token))
    if kind == lib.BPE_BYTE:
        return bytes([int(text[3:5], 16)])
    if kind == lib.BPE_UNKNOWN:
        return str(tok._model.option("unk_surface")).encode(errors="surrogateescape")
    return text if tok._core.byte_level else text.replace("▁".encode(), b" ")


def merges(core: Core, model: Model) -> list[tuple[int, int]]:
    if model.merges is not None:
        return list(model.merges)
    parts = last_merges(core, model)
    made = [i for i, pair in parts.items() if max(pair) < core.vocab_size]
    if model.scores:
        made.sort(key=lambda i: -model.scores[i])
    return [parts[i] for i in made]


def last_merges(core: Core, model: Model) -> dict[int, tuple[int, int]]:
    """Map each token that merging can reach to the pair that makes it, in order of id.

    A part past the vocabulary is a character that has no id.
    """
    if model.merges is not None:
        return _last_listed_merges(model)
    flat = _parts(core)
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return {i: pair for i, pair in enumerate(pairs) if pair[0] != _NO_PART}


def with_last_merges(core: Core, data: bytes) -> bytes:
    """Add to a rank model's file what the core had to work out, so that it loads faster."""
    from ..model import _protobuf, _schema, pack_array

    message = {"version": _schema.FORMAT_VERSION, "last_merges": pack_array(_parts(core))}
    longer = _protobuf.serialize(message, _schema.MODEL) + data
    return longer if len(longer) <= lib.BPE_MAX_MODEL_SIZE else data


def _parts(core: Core) -> list[int]:
    out = ffi.new("uint32_t[]", 2 * core.vocab_size)
    check(lib.bpe_last_merges(core.model, out))
    return list(ffi.unpack(out, len(out)))


def _last_listed_merges(model: Model) -> dict[int, tuple[int, int]]:
    from ..model._last_merge import last_cut

    symbols = "latin-1" if model.mode == "byte" else "utf-8"  # a character for each start symbol
    texts = [token.decode(symbols) for token in model.tokens]
    ids = {text: i for i, text in enumerate(texts) if model.kinds[i] == lib.BPE_NORMAL}
    listed = reversed(list(enumerate(model.merges or ())))  # a pair keeps its first place
    places = {(texts[left], texts[right]): n for n, (left, right) in listed}
    cuts = {text: last_cut(text, lambda *pair: places.get(pair)) for text in ids}
    return {ids[text]: (ids[text[:at]], ids[text[at:]]) for text, at in cuts.items() if at}
