"""The part of protobuf's wire format that a `.model` uses, driven by small schemas.

A message is a dict that holds exactly the fields present in its bytes. Fields that the schema
does not name are kept, still encoded, under the key `UNKNOWN`.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ..errors import ModelError

UNKNOWN = "_unknown"
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_WIRE = {bool: _VARINT, int: _VARINT, float: _FIXED32, str: _SIZED, bytes: _SIZED}


class Field(NamedTuple):
    number: int
    type: type
    default: Any = None
    repeated: bool = False


Schema = Mapping[str, Field]


def _varint(value: int) -> bytes:
    if 0 <= value < 128:
        return b"%c" % value
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)
    return bytes(out)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for i, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value & (1 << 64) - 1, at + i + 1
    raise ModelError("the model is truncated or damaged: a number does not end")


def pack_varints(numbers: Iterable[int]) -> bytes:
    """Return the content of a packed repeated field."""
    return b"".join(map(_varint, numbers))


def unpack_varints(data: bytes) -> list[int]:
    numbers = []
    at = 0
    while at < len(data):
        number, at = _read_varint(data, at)
        numbers.append(number)
    return numbers


def pack_array(numbers: Iterable[int]) -> bytes:
    """Return the content of a packed repeated field of 32-bit numbers."""
    values = list(numbers)
    return struct.pack(f"<{len(values)}I", *values)


def unpack_array(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 4}I", data)


class Pairs(Sequence[tuple[int, int]]):
    """Pairs of ids that lie end to end. It equals their list, but makes no object for a pair."""

    def __init__(self, ids: memoryview) -> None:
        self.ids = ids
        self._left, self._right = ids[::2], ids[1::2]

    def __len__(self) -> int:
        return len(self._left)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._left, self._right, strict=True)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(zip(self._left[index], self._right[index], strict=True))
        return self._left[index], self._right[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def pack_pairs(pairs: Sequence[tuple[int, int]]) -> bytes:
    if isinstance(pairs, Pairs) and sys.byteorder == "little":
        return pairs.ids.tobytes()
    return pack_array(chain.from_iterable(pairs))


def unpack_pairs(data: bytes) -> list[tuple[int, int]]:
    numbers = unpack_array(data)
    return list(zip(numbers[::2], numbers[1::2], strict=False))


def _fields(data: bytes) -> Iterator[tuple[int, Any, bytes]]:
    """Yield each field's tag, its value, and the bytes that it takes up."""
    at = 0
    while at < len(data):
        start = at
        tag, at = _read_varint(data, at)
        wire = tag & 7
        value: Any
        if wire == _VARINT:
            value, at = _read_varint(data, at)
        elif wire in (_SIZED, _FIXED32, _FIXED64):
            size = 4 if wire == _FIXED32 else 8
            if wire == _SIZED:
                size, at = _read_varint(data, at)
            value, at = data[at : at + size], at + size
        else:
            raise ModelError(f"the model is damaged: a field has wire type {wire}")
        if at > len(data):
            raise ModelError("the model is truncated: a field runs past the end")
        yield tag, value, data[start:at]


def tag_of(field: Field) -> bytes:
    return _varint(field.number << 3 | _WIRE[field.type])


def find(data: bytes, *fields: Field) -> int:
    """Return the offset at which any of the fields first occurs, or the size of `data`."""
    at = 0
    for tag, _, raw in _fields(data):
        if any(tag >> 3 == field.number for field in fields):
            break
        at += len(raw)
    return at


def parse(data: bytes, schema: Schema) -> dict[str, Any]:
    known = {f.number << 3 | _WIRE[f.type]: (name, f) for name, f in schema.items()}
    message: dict[str, Any] = {}
    unknown = []
    for tag, value, raw in _fields(data):
        if tag not in known:
            unknown.append(raw)
            continue
        name, field = known[tag]
        if field.type is str:
            value = value.decode("utf-8", "surrogateescape")
        elif field.type is float:
            (value,) = struct.unpack("<f", value)
        elif field.type is not bytes:
            value = field.type(value - (value >> 63 << 64))
        if field.repeated:
            message.setdefault(name, []).append(value)
        else:
            message[name] = value
    if unknown:
        message[UNKNOWN] = b"".join(unknown)
    return message


def serialize(message: Mapping[str, Any], schema: Schema) -> bytes:
    """Write the fields in the schema's order, with the unknown ones among them by number."""
    out = []
    unknown = list(_fields(message[UNKNOWN]))[::-1] if UNKNOWN in message else []
    for name, field in schema.items():
        if name not in message:
            continue
        while unknown and unknown[-1][0] >> 3 < field.number:
            out.append(unknown.pop()[2])
        tag = tag_of(field)
        for value in message[name] if field.repeated else [message[name]]:
            if field.type is float:
                out += [tag, struct.pack("<f", value)]
            elif field.type in (str, bytes):
                raw = value.encode("utf-8", "surrogateescape") if field.type is str else value
                out += [tag, _varint(len(raw)), raw]
            else:
                out += [tag, _varint(int(value))]
    out += [raw for _, _, raw in reversed(unknown)]
    return b"".join(out)
