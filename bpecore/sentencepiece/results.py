"""What encoding finds, and the forms that `return_type` can ask for.

A text can be spelled in its best way, in its n best ways or in a random way. Each gives a
`Spelling`, so every form is written once for all three.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

from .._util import import_module
from ..model import Kind, protobuf
from ..model.alphabet import SPACE_BYTES
from ..tokenizer import Tokenizer, internal
from . import messages
from .conventions import character_offsets, next_seed
from .vocabulary import Span, Vocabulary

SPAN_TYPES = ("proto", "serialized_proto", "offset_mapping")
MOST_NBEST = 512

_Places = Sequence[tuple[int, int]]


class Spelling(NamedTuple):
    text: bytes
    ids: list[int]
    # Where each token begins and ends: in the text or, if the argument is true, in the normalized
    # text, where a space is one byte. Most calls need neither, so they are found on demand.
    places: Callable[[bool], _Places]
    score: float | None = None


# ---- Spelling a text ----


def encoded(tokenizer: Tokenizer, text: bytes, ids: list[int], **dropout: Any) -> Spelling:
    """Describe the `ids` that the core's encoder gave for `text`."""

    def places(normalized: bool) -> _Places:
        spans = internal.encoding_of(tokenizer, **dropout).spans(text, normalized=normalized)
        return [(begin, end) for _, begin, end in spans]

    return Spelling(text, ids, places)


def _from_path(
    tokenizer: Tokenizer, text: bytes, ids: list[int], ends: list[int], score: float | None = None
) -> Spelling:
    def places(normalized: bool) -> _Places:
        cuts = [0, *ends]
        if not normalized:
            origins = internal.origins_of_normalized(tokenizer, text)
            cuts = [origins[cut] for cut in cuts]
        return list(pairwise(cuts))

    return Spelling(text, ids, places, score)


def n_best(tokenizer: Tokenizer, text: bytes, size: int) -> list[Spelling]:
    if size <= 1:  # sentencepiece then calls its encoder, and gives no true score
        return [encoded(tokenizer, text, tokenizer.encode(text))._replace(score=0.0)]
    paths = internal.best_paths(tokenizer, text, size)
    return [_from_path(tokenizer, text, ids, ends, score) for ids, ends, score in paths]


def sampled(tokenizer: Tokenizer, text: bytes, nbest_size: int, alpha: float) -> Spelling:
    """Draw a spelling. Each text gets its own seed, or equal texts would be split alike."""
    if tokenizer.algorithm == "bpe":
        dropout: dict[str, Any] = {"dropout": min(alpha, 1.0), "seed": next_seed()}
        return encoded(tokenizer, text, tokenizer.encode(text, **dropout), **dropout)
    if nbest_size < 0:
        ids, ends, _ = internal.random_path(tokenizer, text, alpha, next_seed())
    else:
        paths = internal.best_paths(tokenizer, text, nbest_size)
        scores = [score for _, _, score in paths]
        odds = [math.exp(alpha * (score - scores[0])) for score in scores]
        ids, ends, _ = random.Random(next_seed()).choices(paths, odds)[0]
    return _from_path(tokenizer, text, ids, ends)


# ---- Presenting it ----


class Form(NamedTuple):
    """The options of one call that shape its results."""

    type: Any
    add_bos: bool
    add_eos: bool
    reverse: bool
    emit_unk_piece: bool
    return_bytes: bool = False


def present(vocabulary: Vocabulary, spellings: list[Spelling], form: Form) -> list[Any]:
    if form.type in SPAN_TYPES:
        if form.add_bos or form.add_eos or form.reverse or form.emit_unk_piece:
            raise RuntimeError(
                f"{form.type!r} takes no add_bos, add_eos, reverse or emit_unk_piece"
            )
        return [
            present_spans(
                one.text, _spans(vocabulary, one), form.type, form.return_bytes, one.score
            )
            for one in spellings
        ]
    rows = [one.ids for one in spellings]
    if ids_suffice(vocabulary, rows, form):
        return present_ids(vocabulary, rows, form)
    table: Sequence[Any] = vocabulary.pieces if form.type is str else vocabulary.model.tokens
    spelled: list[list[Any]] = []
    for one in spellings:
        if vocabulary.unk_id in one.ids:
            pieces = _pieces(vocabulary, one)
            spelled.append([piece.decode() for piece in pieces] if form.type is str else pieces)
        else:
            spelled.append([table[i] for i in one.ids])
    return _framed(vocabulary, spelled, form, table)


def ids_suffice(vocabulary: Vocabulary, rows: list[list[int]], form: Form) -> bool:
    """Tell whether `form` shows nothing of the text: no offsets, and no unknown piece's text."""
    if form.type is str or form.type is bytes:
        return form.emit_unk_piece or vocabulary.unk_id not in chain.from_iterable(rows)
    return form.type not in SPAN_TYPES


def present_ids(vocabulary: Vocabulary, rows: list[list[int]], form: Form) -> list[Any]:
    if form.type is str or form.type is bytes:
        if form.emit_unk_piece and vocabulary.unk_id < 0:
            raise ValueError("emit_unk_piece needs an unknown piece, and this model has none")
        table: Sequence[Any] = vocabulary.pieces if form.type is str else vocabulary.model.tokens
        return _framed(vocabulary, [[table[i] for i in ids] for ids in rows], form, table)
    rows = _framed(vocabulary, rows, form)
    if form.type == "numpy":
        numpy = import_module("numpy")
        return [numpy.array(ids, numpy.int32) for ids in rows]
    return rows


def _framed(
    vocabulary: Vocabulary, rows: list[list[Any]], form: Form, table: Sequence[Any] = ()
) -> list[list[Any]]:
    """Reverse the rows and add BOS and EOS, as `form` asks. Rows of pieces come with a `table`."""
    if not (form.reverse or form.add_bos or form.add_eos):
        return rows
    first = [_marker("BOS", vocabulary.tokenizer.bos_id, table)] if form.add_bos else []
    last = [_marker("EOS", vocabulary.tokenizer.eos_id, table)] if form.add_eos else []
    return [first + (row[::-1] if form.reverse else row) + last for row in rows]


def _marker(role: str, id: int | None, table: Sequence[Any]) -> Any:
    if id is None:
        raise ValueError(f"this model has no {role} piece to add")
    return table[id] if table else id


def _pieces(vocabulary: Vocabulary, spelling: Spelling) -> list[bytes]:
    """Spell each id. An unknown piece is the normalized text that it covers."""
    model, unk_id = vocabulary.model, vocabulary.unk_id
    pieces = [model.tokens[i] for i in spelling.ids]
    if unk_id in spelling.ids:
        space = SPACE_BYTES if model.option("escape_whitespaces") else b" "
        normalized = internal.normalize(vocabulary.tokenizer, spelling.text).replace(space, b" ")
        for n, (begin, end) in enumerate(spelling.places(True)):
            if spelling.ids[n] == unk_id:
                pieces[n] = normalized[begin:end].replace(b" ", space)
    return pieces


def _spans(vocabulary: Vocabulary, spelling: Spelling) -> list[Span]:
    pieces, kinds = _pieces(vocabulary, spelling), vocabulary.model.kinds
    spans = []
    for piece, i, (begin, end) in zip(pieces, spelling.ids, spelling.places(False), strict=True):
        spans.append(Span(piece, i, spelling.text[begin:end], begin, end))
        continues_character = kinds[i] == Kind.BYTE and 0x80 <= int(piece[3:5], 16) < 0xC0
        if continues_character:
            spans[-2] = spans[-2]._replace(surface=None)
    return spans


def present_spans(
    text: bytes, spans: list[Span], return_type: str, as_bytes: bool, score: float | None = None
) -> Any:
    """Return `text` and its spans as one of `SPAN_TYPES`."""
    if return_type == "offset_mapping":
        index = range(len(text) + 1) if as_bytes else character_offsets(text)
        if spans and spans[-1].end > len(text):
            raise ValueError("the offsets do not fit the text, since denormalization shortened it")
        return {
            "ids": [span.id for span in spans],
            "pieces": [span.piece if as_bytes else span.piece.decode() for span in spans],
            "offsets": [(index[span.begin], index[span.end]) for span in spans],
        }
    pieces = [_serialized(span._asdict(), messages.PIECE) for span in spans]
    data = _serialized({"text": text, "pieces": pieces, "score": score}, messages.TEXT)
    return _message("SentencePieceText", data, return_type)


def present_n_best(vocabulary: Vocabulary, spellings: list[Spelling], form: Form) -> Any:
    """Return a list of results or, for a protobuf type, one message that holds them all."""
    if form.type not in SPAN_TYPES:
        return present(vocabulary, spellings, form)
    texts = present(vocabulary, spellings, form._replace(type="serialized_proto"))
    data = _serialized({"nbests": texts}, messages.NBEST_TEXT)
    return _message("NBestSentencePieceText", data, form.type)


def _serialized(fields: dict[str, Any], schema: protobuf.Schema) -> bytes:
    return protobuf.serialize({k: v for k, v in fields.items() if v is not None}, schema)


def _message(name: str, data: bytes, return_type: str) -> Any:
    if return_type == "serialized_proto":
        return data
    return messages.result_classes()[name].FromString(data)
