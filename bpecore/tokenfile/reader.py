"""Reading token files back, a document at a time."""

from __future__ import annotations

import re
import zlib
from array import array
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

from ..storage.stores import location, store_of
from ..tokenizer import Tokenizer
from .shard_folder import INDEX, Entry, parse_index, vocabulary_digest
from .writer import OFFSET_SIZE, file_names

_READ_SIZE = 1 << 16


def holds_tokens(path: str) -> bool:
    """Tell a token file or a folder of shards from ids that are written as text."""
    path = location(path)
    return path.lower().endswith((".bin", ".npy")) or store_of(path).is_folder(path)


def read_documents(path: str, tok: Tokenizer) -> Iterator[array[int]]:
    """Yield the documents of a token file or a folder of shards. With no offsets there is one."""
    path = location(path)
    if store_of(path).is_folder(path):
        return _from_shards(path, tok)
    return _documents(path, 2 if tok.vocab_size <= 1 << 16 else 4)


def _from_shards(folder: str, tok: Tokenizer) -> Iterator[array[int]]:
    store = store_of(folder)
    index_path = store.join(folder, INDEX)
    if not store.exists(index_path):
        raise ValueError(f"{folder} has no {INDEX}: it holds no shards, or their run did not end")
    if (index := parse_index(store.read(index_path))) is None:
        raise ValueError(f"{index_path} is damaged: delete it and encode again")
    if index.vocabulary_sha256 not in (None, vocabulary_digest(tok, index.vocab_size)):
        raise ValueError(
            f"the shards in {folder} were written with another vocabulary, of "
            f"{index.vocab_size:,} tokens: decode them with the model that encoded them"
        )
    held = None  # the start of a document that goes on in the next shard
    for entry in index.shards:
        path = store.join(folder, entry.file)
        if problem := _mismatch(path, entry, index.width):
            raise ValueError(f"{path} does not match the index, since {problem}: encode again")
        for number, ids in enumerate(_documents(path, index.width)):
            if held is not None:
                held.extend(ids)
                ids = held
            held = ids if number == entry.documents else None
            if held is None:
                yield ids


def _mismatch(shard: str, entry: Entry, width: int) -> str | None:
    """Say how a shard differs from its entry in the index, if it does."""
    store = store_of(shard)
    paths = file_names(shard, megatron=False)
    sizes = entry.tokens * width, (1 + entry.documents + bool(entry.unfinished)) * OFFSET_SIZE
    for path, size in zip(paths, sizes, strict=True):
        name = store.split(path)[1]
        if not store.exists(path):
            return f"{name} is missing"
        if (found := store.size(path)) != size:
            return f"{name} has {found:,} bytes and not {size:,}"
    if entry.adler32 is not None and entry.adler32 != list(map(_checksum, paths)):
        return "its checksum differs"
    return None


def _checksum(path: str) -> int:
    checksum = zlib.adler32(b"")
    with store_of(path).open(path) as file:
        while data := file.read(_READ_SIZE):
            checksum = zlib.adler32(data, checksum)
    return checksum


def _documents(path: str, usual_width: int) -> Iterator[array[int]]:
    store, offsets = store_of(path), f"{path}.offsets"
    with store.open(path) as file:
        width = _npy_width(file, path) if path.lower().endswith(".npy") else 0
        size = store.size(path) - file.tell()
        if store.exists(offsets):
            count = _last_offset(offsets)
            width = width or (4 if size == 4 * count else 2)
            edges = _offsets(offsets)
        else:
            width = width or usual_width
            count = size // width
            edges = iter((0, count))
        damaged = ValueError(
            f"{path} is cut off, or does not match its offsets: delete it and encode again"
        )
        if count * width != size:
            raise damaged
        for start, end in pairwise(edges):
            if not start <= end <= count:
                raise damaged
            yield array("H" if width == 2 else "I", file.read((end - start) * width))


def _npy_width(file: BinaryIO, name: str) -> int:
    match = re.match(rb"(?s)\x93NUMPY\x01\0..\{'descr': '<u([24])'", file.readline(_READ_SIZE))
    if not match:
        raise ValueError(f"{name} is not a NumPy array of uint16 or uint32")
    return int(match[1])


def _last_offset(path: str) -> int:
    store = store_of(path)
    size = store.size(path)
    if not size or size % OFFSET_SIZE:
        raise ValueError(f"{path} is cut off: delete the token file and encode again")
    with store.open(path) as file:
        file.seek(size - OFFSET_SIZE)
        return array("Q", file.read(OFFSET_SIZE))[0]


def _offsets(path: str) -> Iterator[int]:
    with store_of(path).open(path) as file:
        while data := file.read(_READ_SIZE):
            yield from array("Q", data)
