"""Decoding: of ids in any container, of rows, and of streams.

The usual calls of `Tokenizer.decode`, and a stream's `push`, do not come here: the glue in
csrc/python/ answers them. This checks the unusual arguments and gives the reason for a refusal.
"""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Mapping, Set
from itertools import pairwise
from typing import Any, NoReturn

from .._native import Core, CoreError, Stream, error_for, lib, to_utf8
from .._util import public
from .._util.arguments import switch
from .batches import Batch


def decode(
    core: Core, ids: Any, *, skip_special: Any = False, skip_invalid: Any = False, errors: Any
) -> str:
    if not isinstance(errors, str):
        raise TypeError(
            f'errors must name a handler, such as "strict", not {errors!r:.60}: '
            "for bytes, use decode_bytes"
        )
    codecs.lookup_error(errors)
    text: str = _run(core, ids, skip_special, skip_invalid, errors)
    return text


def decode_bytes(
    core: Core, ids: Any, *, skip_special: Any = False, skip_invalid: Any = False
) -> bytes:
    data: bytes = _run(core, ids, skip_special, skip_invalid, None)
    return data


def _run(core: Core, ids: Any, skip_special: Any, skip_invalid: Any, errors: str | None) -> Any:
    skip_special = switch("skip_special", skip_special)
    skip_invalid = switch("skip_invalid", skip_invalid)
    ids = _readable(ids)
    try:
        return core.engine.decode(ids, skip_special, skip_invalid, errors)
    except CoreError as error:
        code = error.args[0]
    if code != lib.BPE_ERROR_ID:
        raise error_for(code)
    plain = _plain_ints(core, ids, skip_invalid)
    return _run(core, plain, skip_special, skip_invalid, errors)


def _readable(ids: Any) -> list[Any] | memoryview:
    """Return a list, or a buffer of 32-bit ids, which the engine reads without making ints."""
    if type(ids) is list:
        return ids
    if isinstance(ids, str | bytes | bytearray | Mapping | Set) or not hasattr(ids, "__iter__"):
        raise TypeError(f"ids must be a sequence of integers, not {type(ids).__name__}")
    try:
        view = memoryview(ids)
    except (TypeError, ValueError):
        return list(ids)
    if view.ndim != 1:
        raise ValueError(
            f"ids must have one dimension, not {view.ndim}: decode_batch goes row by row"
        )
    if view.format in ("I", "i") and view.c_contiguous:
        return view
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def _plain_ints(core: Core, ids: list[Any] | memoryview, skip_invalid: bool) -> list[int]:
    """Explain why the core refused `ids`, unless they only need to become plain ints."""
    plain = []
    for position, given in enumerate(ids):
        if not hasattr(type(given), "__index__"):
            raise TypeError(f"id {given!r:.40} at position {position} is not an integer")
        token = int(given.__index__())
        if core.kind(token) >= 0:
            plain.append(token)
        elif not skip_invalid:
            try:
                core.engine.refuse(token, f" at position {position}")
            except ValueError as error:
                raise ValueError(f"{error} (skip_invalid=True passes over such ids)") from None
    return plain


def decode_rows(decode_row: Callable[..., str], rows: Any, **options: Any) -> list[str]:
    decode_row([], **options)  # a wrong option is refused even if there are no rows
    texts: list[str] = []
    for row in _rows(rows):
        try:
            texts.append(decode_row(row, **options))
        except UnicodeError as error:  # its message is made of its fields
            error.add_note(f"in row {len(texts)}")
            raise
        except TypeError as error:
            raise TypeError(f"row {len(texts)}: {error}") from None
        except ValueError as error:
            raise ValueError(f"row {len(texts)}: {error}") from None
    return texts


def _rows(rows: Any) -> Iterable[Any]:
    """Return the rows in a form whose ids are quick to read."""
    if isinstance(rows, str | bytes | Mapping | Set) or not hasattr(rows, "__iter__"):
        raise TypeError(f"rows must be a sequence of rows of ids, not {type(rows).__name__}")
    if isinstance(rows, Batch):
        ids = rows.ids
        return (ids[start:end] for start, end in pairwise(rows.offsets))
    for method in ("tolist", "to_pylist", "to_list"):  # NumPy and torch, Arrow, polars
        if hasattr(rows, method):
            rows = getattr(rows, method)()
            break
    found: Iterable[Any] = rows
    return found


@public
class StreamDecoder(Stream):
    """Turns a stream of ids into text as it comes. Get one from `Tokenizer.stream_decoder`.

    `push` and `flush` give text that joins to `decode(ids)`, and never half a character.
    `push_bytes` and `flush_bytes` give bytes that join to `decode_bytes(ids)`. A stream keeps to
    one of the two until it is flushed.
    """

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a StreamDecoder cannot be copied or pickled: make another with "
            "stream_decoder(after=ids)"
        )


def stream_decoder(
    core: Core, after: Any, stop: Any, skip_special: Any, skip_invalid: Any
) -> StreamDecoder:
    skip_special = switch("skip_special", skip_special)
    skip_invalid = switch("skip_invalid", skip_invalid)
    if isinstance(after, str):
        raise TypeError("after takes the prompt's ids, not its text: pass what the model was given")
    prompt = _plain_ints(core, _readable(after), skip_invalid)
    stops = [stop] if isinstance(stop, str) else list(stop or ())
    for text in stops:
        if not isinstance(text, str):
            raise TypeError(f"stop takes strings, not {text!r:.60}: compare ids in your own loop")
        if not text:
            raise ValueError("a stop string is empty, which would end the text before it began")
    return StreamDecoder(
        core.engine, prompt, tuple(map(to_utf8, stops)), skip_special, skip_invalid
    )
