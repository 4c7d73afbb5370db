"""The compiled core, in Python's terms: handles that free themselves and errors that raise.

A caller's buffer is borrowed in a `with` block or for one call, never by a variable. A traceback
would keep that variable, and CPython cannot collect a memoryview that is still lent out.
"""

from __future__ import annotations

import os
from _thread import _local

from ..errors import ModelError
from ._core import ffi, lib
from ._glue import Engine, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence
    from typing import Any

    from _typeshed import ReadableBuffer, WriteableBuffer

    # From a pattern and a text, to the start and the end of each match in the text's bytes.
    FindMatches = Callable[[str, bytes], Sequence[int]]


def _portable() -> bool:
    return os.environ.get("BPECORE_PORTABLE", "0") not in ("", "0")


# For work that has no model. A model decides for itself when it is loaded.
USES_SIMD = bool(lib.bpe_glue_has_simd()) and not _portable()

_CLASSES = ("other", "unassigned", "upper", "lower", "letter", "mark", "number", "space")
_SPARE_ROOM = 16  # bytes; few texts grow by more when normalized, and those take a second call


def _id_or_none(found: int) -> int | None:
    return None if found < 0 else found


class MissingTablesError(ModelError):
    """A step of the model has no table. `steps.compiling` fills those in."""


def _load_error(error: Any) -> BaseException:
    if error.code in (lib.BPE_ERROR_MEMORY, lib.BPE_ERROR_ENGINE):
        return error_for(error.code)
    message = ffi.string(error.message).decode()
    if error.id >= 0:
        message += f" (id {error.id})"
    return (MissingTablesError if error.code == lib.BPE_ERROR_NEEDS_PYTHON else ModelError)(message)


class Core:
    """A model loaded in C, and the engine that runs it. `find` runs regexes that have no table."""

    def __init__(self, data: bytes, find: FindMatches | None = None) -> None:
        self.data = data
        self._find = find
        engine = ffi.NULL
        if find:
            self._find_handle = ffi.new_handle(find)  # it must live as long as the model
            engine = ffi.new("bpe_regex_engine *", [lib.bpe_python_find, self._find_handle])
        flags = lib.BPE_OPEN_HUGE_PAGE
        if _portable():
            flags |= lib.BPE_OPEN_PORTABLE
        error = ffi.new("bpe_error *")
        model = lib.bpe_model_open(data, len(data), flags, engine, error)
        if not model:
            raise _load_error(error)
        self.model: Any = ffi.gc(model, lib.bpe_model_free)
        self.engine = Engine(self.model, int(ffi.cast("uintptr_t", model)))
        self.spare_ids = Numbers(4, 0)  # keeps a large batch's memory for the next one
        self.byte_level = bool(lib.bpe_is_byte_level(model))
        self.traits: int = lib.bpe_model_traits(model)
        self.vocab_size: int = lib.bpe_vocab_size(model)
        self.bos_id = _id_or_none(lib.bpe_bos_id(model))
        self.eos_id = _id_or_none(lib.bpe_eos_id(model))

    def __reduce__(self) -> tuple[Any, ...]:
        return Core, (self.data, self._find)

    def kind(self, token: int) -> int:
        """Return a token's kind, or a negative number if there is no such token."""
        return int(lib.bpe_token_kind(self.model, token)) if 0 <= token < self.vocab_size else -1

    def find(self, text: bytes) -> int | None:
        """Return the id of the token that the file spells this way."""
        return _id_or_none(lib.bpe_token_to_id(self.model, text, len(text)))

    def special_ids(self) -> list[int]:
        ids = ffi.new("uint32_t[]", min(self.vocab_size, lib.BPE_MAX_ADDED))
        return list(ffi.unpack(ids, lib.bpe_special_ids(self.model, ids)))

    def last_merges(self) -> list[int]:
        """Return two parts for each id, as `bpe_last_merges` does."""
        parts = ffi.new("uint32_t[]", 2 * self.vocab_size)
        check(lib.bpe_last_merges(self.model, parts))
        return list(ffi.unpack(parts, len(parts)))

    def words(
        self, data: bytes, allowed: Collection[int], flags: int
    ) -> list[tuple[int | None, int, int, bytes]]:
        """Return the id (of an added token), start, end and normalized text of each word.

        `allowed` holds the special ids that match, and `flags` are those of `bpe_options`.
        """
        ids = ffi.new("uint32_t[]", sorted(allowed))
        options = ffi.new("bpe_options *", [flags, ids, len(allowed)])
        found = ffi.new("bpe_word_list *")
        try:
            check(lib.bpe_list_words(self.model, data, len(data), options, found))
            text = ffi.unpack(found.text, found.text_size) if found.text_size else b""
            words, at = [], 0
            for i in range(found.count):
                word = found.words[i]
                words.append(
                    (_id_or_none(word.id), word.start, word.end, text[at : at + word.size])
                )
                at += word.size
            return words
        finally:
            lib.bpe_word_list_free(found)

    def normalize(self, data: bytes, *, with_origins: bool = False) -> tuple[bytes, list[int]]:
        """Return the normalized text as the core has it, where a space is one byte.

        `with_origins` also gives the offset in `data` of each byte and of the end. That takes ten
        times as long.
        """
        room = len(data) + _SPARE_ROOM
        while True:
            text = ffi.new("char[]", room)
            origins = ffi.new("size_t[]", room + 1) if with_origins else ffi.NULL
            size = check(lib.bpe_normalize_text(self.model, data, len(data), text, origins, room))
            if size <= room:
                return ffi.unpack(text, size), ffi.unpack(origins, size + 1) if with_origins else []
            room = size


def error_for(code: int) -> BaseException:
    if code == lib.BPE_ERROR_ENGINE:
        failure: BaseException = vars(_failures).pop("last")
        return failure
    kind = MemoryError if code == lib.BPE_ERROR_MEMORY else ValueError
    return kind(ffi.string(lib.bpe_strerror(code)).decode())


def check(result: int) -> int:
    if result < 0:
        raise error_for(result)
    return result


def owned(handle: Any, free: Any) -> Any:
    """Have a new C object freed with its last reference."""
    if not handle:
        raise error_for(lib.BPE_ERROR_MEMORY)
    return ffi.gc(handle, free)


def to_utf8(text: str | bytes) -> bytes:
    """Return text as the core sees it: a surrogate pair joined, and a lone one as U+FFFD."""
    if isinstance(text, str):
        try:
            return text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    if not isinstance(text, bytes | bytearray | memoryview):
        raise TypeError(f"text must be str or bytes, not {type(text).__name__}")
    return bytes(text)


def utf8_error(data: ReadableBuffer) -> int:
    """Return the offset of the first byte that is not valid UTF-8, or -1."""
    with ffi.from_buffer(data) as text:
        valid: int = lib.bpe_glue_utf8_prefix(text, len(text), USES_SIMD)
        return valid if valid < len(text) else -1


def boundary(find: Any, handle: Any, data: ReadableBuffer, start: int) -> int:
    """Call one of the core's boundary functions. Return -1 if it finds none."""
    with ffi.from_buffer(data) as text:
        found: int = find(handle, text, len(text), start)
        return found if found < len(text) else -1


def char_class(code_point: int) -> str:
    return str(_CLASSES[lib.bpe_char_class(code_point)])


def narrow(ids: ReadableBuffer) -> memoryview:
    """Return uint32 ids as uint16."""
    with ffi.from_buffer("uint32_t[]", ids) as source:
        out = bytearray(2 * len(source))
        lib.bpe_glue_narrow(source, len(source), ffi.from_buffer("uint16_t[]", out))
    return memoryview(out).cast("H")


def shift(ends: WriteableBuffer, base: int) -> None:
    """Add `base` to each uint64, in place."""
    with ffi.from_buffer("uint64_t[]", ends, require_writable=True) as numbers:
        lib.bpe_glue_shift(numbers, len(numbers), base)


# ---- The core's way back to Python, for the regexes that no automaton can express ----

_failures = _local()  # an exception cannot pass through C, so it waits here for `error_for`


def _keep_failure(kind: object, failure: BaseException, traceback: object) -> None:
    _failures.last = failure


def _find(context: Any, pattern: Any, pattern_size: int, text: Any, size: int, offsets: Any) -> int:
    source = ffi.unpack(pattern, pattern_size).decode("utf-8", "surrogateescape")
    found = ffi.from_handle(context)(source, ffi.unpack(text, size))
    offsets[0 : len(found)] = found
    return len(found) // 2


ffi.def_extern("bpe_python_find", lib.BPE_ERROR_ENGINE, _keep_failure)(_find)
