"""The compact form of a byte model's file, which is for downloads.

It has the sizes of tokens as varints, and no last merges: the core works those out as it loads.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from . import file_schema, protobuf


def token_sizes(message: Mapping[str, Any]) -> list[int]:
    """Return the size of each token of a byte model, whichever form its file has."""
    if message.get("compact_sizes"):
        return protobuf.unpack_varints(message["compact_sizes"])
    sizes = message.get("token_sizes", b"")
    return list(struct.unpack_from(f"<{len(sizes) // 4}I", sizes))


def to_compact(data: bytes) -> bytes:
    """Return a byte model's file in the compact form."""
    message = protobuf.parse(data, file_schema.MODEL)
    message["compact_sizes"] = protobuf.pack_varints(token_sizes(message))
    message.pop("token_sizes", None)
    message.pop("last_merges", None)
    return _serialize(message)


def from_compact(data: bytes) -> bytes:
    """Return a byte model's file with 32-bit sizes. One that has them stays as it is."""
    message = protobuf.parse(data, file_schema.MODEL)
    if not message.get("compact_sizes"):
        return data
    sizes = token_sizes(message)
    message["token_sizes"] = struct.pack(f"<{len(sizes)}I", *sizes)
    del message["compact_sizes"]
    return _serialize(message)


def _serialize(message: dict[str, Any]) -> bytes:
    unknown: bytes = message.pop(protobuf.UNKNOWN, b"")  # they go last, as `Model` writes them
    message["version"] = file_schema.version_of(message)
    return protobuf.serialize(message, file_schema.MODEL) + unknown
