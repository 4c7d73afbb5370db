"""The head of a GGUF file: a count of tensors, and then metadata as typed values by key.

The tensors follow, and are never read. A string is `bytes` here and an array is a list.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from io import BytesIO
from typing import IO, Any

from ..errors import ModelError
from ..storage.model_files import GGUF_MAGIC, MAX_FILE_SIZE

Metadata = dict[str, Any]

_VERSIONS = (2, 3)  # version 1 had 32-bit sizes, and llama.cpp no longer reads it
_UINT32, _INT32, _FLOAT32, _BOOL, _STRING, _ARRAY, _UINT64 = range(4, 11)
# How `struct` spells each type of number.
_NUMBERS = dict(enumerate("BbHhIif?")) | dict(enumerate("Qqd", _UINT64))


class _Parser:
    def __init__(self, file: IO[bytes]) -> None:
        self._read = file.read
        self._order = "<"
        self._place = "its header"
        self.size = 0  # of what has been read

    def metadata(self) -> Metadata:
        self._take(len(GGUF_MAGIC))
        version = self._take(4)
        if int.from_bytes(version, "big") in _VERSIONS:
            self._order = ">"
        elif (number := int.from_bytes(version, "little")) not in _VERSIONS:
            raise ModelError(f"GGUF version {number} is not supported, only versions 2 and 3")
        _, key_count = self._numbers(_UINT64, 2)
        found: Metadata = {}
        for _ in range(key_count):
            key = self._value(_STRING).decode(errors="replace")
            if key in found:
                raise ModelError(f"the file is damaged: it has the key {key!r:.60} twice")
            self._place = f"the value of {key!r:.60}"
            found[key] = self._value(self._value(_UINT32))
            self._place = f"the key after {key!r:.60}"
        return found

    def _take(self, size: int) -> bytes:
        self.size += size
        if self.size > MAX_FILE_SIZE:
            raise ModelError(
                f"the file is damaged: {self._place} would take the metadata past "
                f"{MAX_FILE_SIZE >> 20} MiB"
            )
        data = self._read(size)
        if len(data) < size:
            raise ModelError(f"the file is truncated or damaged: it ends inside {self._place}")
        return data

    def _numbers(self, type_code: int, count: int) -> tuple[Any, ...]:
        if type_code not in _NUMBERS:
            raise ModelError(f"the file is damaged: {self._place} cannot have type {type_code}")
        letter = _NUMBERS[type_code]
        data = self._take(count * struct.calcsize(self._order + letter))
        return struct.unpack(f"{self._order}{count}{letter}", data)

    def _strings(self, count: int) -> list[bytes]:
        take, unpack = self._take, struct.Struct(f"{self._order}Q").unpack
        return [take(unpack(take(8))[0]) for _ in range(count)]

    def _value(self, type_code: int) -> Any:
        if type_code == _STRING:
            return self._strings(1)[0]
        if type_code != _ARRAY:
            return self._numbers(type_code, 1)[0]
        item_code, count = self._value(_UINT32), self._value(_UINT64)
        if item_code == _STRING:
            return self._strings(count)
        return list(self._numbers(item_code, count))


def parse(data: bytes) -> Metadata:
    return _Parser(BytesIO(data)).metadata()


def read_head(file: IO[bytes]) -> bytes:
    """Return the start of a file, up to the end of its metadata."""
    parser = _Parser(file)
    parser.metadata()
    file.seek(0)
    return file.read(parser.size)


def serialize(metadata: Mapping[str, Any]) -> bytes:
    """Write a file with no tensors. As llama.cpp expects, only an array's integers are signed."""
    parts = [GGUF_MAGIC, struct.pack("<IQQ", _VERSIONS[-1], 0, len(metadata))]
    for key, value in metadata.items():
        if isinstance(value, list):
            items = value
            item_type = type(items[0]) if items else bytes
            code = {bytes: _STRING, float: _FLOAT32, int: _INT32}[item_type]
            types = struct.pack("<IIQ", _ARRAY, code, len(items))
        else:
            items = [value]
            code = {bytes: _STRING, bool: _BOOL, int: _UINT32}[type(value)]
            types = struct.pack("<I", code)
        parts += [_sized(key.encode()), types]
        if code == _STRING:
            parts += map(_sized, items)
        else:
            parts.append(struct.pack(f"<{len(items)}{_NUMBERS[code]}", *items))
    return b"".join(parts)


def _sized(text: bytes) -> bytes:
    return struct.pack("<Q", len(text)) + text
