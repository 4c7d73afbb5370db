"""Reading token files back, a document at a time."""

from __future__ import annotations

import json
import os
import re
import struct
from array import array
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

from ._shards import INDEX


def read_documents(path: str, vocab_size: int) -> Iterator[array[int]]:
    """Yield the documents of a token file or a folder of shards. With no offsets there is one."""
    if not os.path.isdir(path):
        yield from _documents(path, vocab_size)
        return
    index = os.path.join(path, INDEX)
    if not os.path.exists(index):
        raise ValueError(f"{path} has no {INDEX}: it holds no shards, or their run did not finish")
    with open(index, "rb") as file:
        try:
            shards = [
                (os.path.join(path, s["file"]), s["documents"]) for s in json.load(file)["shards"]
            ]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ValueError(f"{index} is damaged: encode again to restore it") from None
    held = None  # the start of a document that goes on in the next shard
    for shard, complete in shards:
        for number, ids in enumerate(_documents(shard, vocab_size)):
            if held is not None:
                held.extend(ids)
                ids = held
            held = ids if number == complete else None
            if held is None:
                yield ids


def _documents(path: str, vocab_size: int) -> Iterator[array[int]]:
    with open(path, "rb") as file:
        width = _npy_width(file, path) if path.lower().endswith(".npy") else 0
        size = os.fstat(file.fileno()).st_size - file.tell()
        if os.path.exists(offsets := f"{path}.offsets"):
            count = _last_offset(offsets)
            width = width or (4 if size == 4 * count else 2)
            edges = _offsets(offsets)
        else:
            width = width or (2 if vocab_size <= 1 << 16 else 4)
            count = size // width
            edges = iter((0, count))
        damaged = ValueError(f"{path} is cut off, or does not match its offsets: encode again")
        if count * width != size:
            raise damaged
        for start, end in pairwise(edges):
            if not start <= end <= count:
                raise damaged
            yield array("H" if width == 2 else "I", file.read((end - start) * width))


def _npy_width(file: BinaryIO, path: str) -> int:
    match = re.match(rb"(?s)\x93NUMPY\x01\0..\{'descr': '<u([24])'", file.readline(1 << 16))
    if not match:
        raise ValueError(f"{path} is not a NumPy array of uint16 or uint32")
    return int(match[1])


def _last_offset(path: str) -> int:
    size = os.path.getsize(path)
    if not size or size % 8:
        raise ValueError(f"{path} is cut off: encode again")
    with open(path, "rb") as file:
        file.seek(size - 8)
        return int(struct.unpack("Q", file.read(8))[0])


def _offsets(path: str) -> Iterator[int]:
    with open(path, "rb") as file:
        while data := file.read(1 << 16):
            yield from array("Q", data)
