"""The forms that one model's file can take, and its checksum.

A byte model is saved with what makes it quick to load: sizes of 32 bits, and under ranks its last
merges. Its compact form, which is for downloads, has sizes as varints and no last merges.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from .._native import Core, lib
from . import file_schema, protobuf

# A file of ours starts with its version, by which `load` knows it. The checksum comes next.
_VERSION_TAG = b"\xc0\x0c"
_VERSION_END = len(_VERSION_TAG) + 1
_CHECKSUM_HEADER = b"\xaa\x0e\x08"  # its tag and its size
_CHECKSUM = struct.Struct("<Q")
_CHECKSUM_END = _VERSION_END + len(_CHECKSUM_HEADER) + _CHECKSUM.size


def without_checksum(data: bytes) -> bytes:
    if data.startswith(_CHECKSUM_HEADER, _VERSION_END):
        return data[:_VERSION_END] + data[_CHECKSUM_END:]
    return data


def with_checksum(data: bytes) -> bytes:
    """Give a file that has fields of ours a checksum. A SentencePiece file stays as it is."""
    if not data.startswith(_VERSION_TAG) or data.startswith(_CHECKSUM_HEADER, _VERSION_END):
        return data
    version, rest = data[:_VERSION_END], data[_VERSION_END:]
    checksum = lib.bpe_checksum(int.from_bytes(version, "little"), rest, len(rest))
    return b"".join([version, _CHECKSUM_HEADER, _CHECKSUM.pack(checksum), rest])


def serialize(message: Mapping[str, Any]) -> bytes:
    """Return the file for fields that were parsed and then changed."""
    fields = {**message, "version": file_schema.version_of(message)}
    fields.pop("checksum", None)
    unknown: bytes = fields.pop(protobuf.UNKNOWN, b"")  # they go last, as `Model` writes them
    return with_checksum(protobuf.serialize(fields, file_schema.MODEL) + unknown)


def token_sizes(message: Mapping[str, Any]) -> list[int]:
    """Return the size of each token of a byte model, whichever form its file has."""
    if message.get("compact_sizes"):
        return protobuf.unpack_varints(message["compact_sizes"])
    return list(protobuf.unpack_array(message.get("token_sizes", b"")))


def compact_form(core: Core) -> bytes:
    if not core.byte_level:
        return usual_form(core)
    message = protobuf.parse(core.data, file_schema.MODEL)
    message["compact_sizes"] = protobuf.pack_varints(token_sizes(message))
    message.pop("token_sizes", None)
    message.pop("last_merges", None)
    return serialize(message)


def usual_form(core: Core) -> bytes:
    """Return the file that `save` writes. It is the same whichever form was loaded."""
    data = core.data
    message = protobuf.parse(data, file_schema.MODEL) if core.byte_level else {}
    if message.get("compact_sizes"):
        message["token_sizes"] = protobuf.pack_array(token_sizes(message))
        del message["compact_sizes"]
        data = serialize(message)
    if core.traits & lib.BPE_TRAIT_BARE_RANKS:
        first = {"version": 1, "last_merges": protobuf.pack_array(core.last_merges())}
        data = protobuf.serialize(first, file_schema.MODEL) + without_checksum(data)
    data = with_checksum(data)
    return data if len(data) <= lib.BPE_MAX_MODEL_SIZE else core.data
