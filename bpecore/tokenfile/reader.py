"""Reading token files back, a document at a time."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import BinaryIO

from ..storage.publishing import published
from ..storage.stores import location, store_of
from . import adler
from .index import INDEX, Entry, parse_index
from .writer import OFFSET_SIZE, file_names

_READ_SIZE = 1 << 16


def holds_tokens(path: str) -> bool:
    """Tell a token file or a folder of shards from ids that are written as text."""
    path = location(path)
    return path.lower().endswith((".bin", ".npy")) or store_of(path).is_folder(path)


def read_documents(path: str, vocab_size: int) -> Iterator[array[int]]:
    """Yield the documents of a token file or a folder of shards. With no offsets there is one."""
    path = location(path)
    store = store_of(path)
    if store.is_folder(path):
        yield from _from_shards(path)
        return
    find = published(path)
    ids, offsets = map(find, file_names(store.split(path)[1], megatron=False))
    if not store.exists(ids):
        store.size(path)  # raises the error under the name that the user gave
    yield from _documents(path, ids, offsets, 2 if vocab_size <= 1 << 16 else 4)


def _from_shards(folder: str) -> Iterator[array[int]]:
    store = store_of(folder)
    index_path = store.join(folder, INDEX)
    find = published(index_path)
    if not store.exists(find(INDEX)):
        raise ValueError(f"{folder} has no {INDEX}: it holds no shards, or their run did not end")
    if (index := parse_index(store.read(find(INDEX)))) is None:
        raise ValueError(f"{index_path} is damaged: delete it and encode again")
    held = None  # the start of a document that goes on in the next shard
    for entry in index.shards:
        name = store.join(folder, entry.file)
        if problem := _mismatch(entry, index.width, find):
            raise ValueError(f"{name} does not match the index, since {problem}: encode again")
        ids_path, offsets_path = map(find, file_names(entry.file, megatron=False))
        for number, ids in enumerate(_documents(name, ids_path, offsets_path, index.width)):
            if held is not None:
                held.extend(ids)
                ids = held
            held = ids if number == entry.documents else None
            if held is None:
                yield ids


def _mismatch(entry: Entry, width: int, find: Callable[[str], str]) -> str | None:
    """Say how a shard differs from its entry in the index, if it does."""
    names = file_names(entry.file, megatron=False)
    sizes = entry.tokens * width, (1 + entry.documents + bool(entry.unfinished)) * OFFSET_SIZE
    checksums = []
    for name, size in zip(names, sizes, strict=True):
        path = find(name)
        store = store_of(path)
        if not store.exists(path):
            return f"{name} is missing"
        if (found := store.size(path)) != size:
            return f"{name} has {found:,} bytes and not {size:,}"
        if entry.adler32 is not None:
            with store.open(path) as file:
                checksums.append(adler.of_file(file))
    return None if entry.adler32 in (None, checksums) else "its checksum differs"


def _documents(name: str, path: str, offsets: str, usual_width: int) -> Iterator[array[int]]:
    store = store_of(path)
    with store.open(path) as file:
        width = _npy_width(file, name) if name.lower().endswith(".npy") else 0
        size = store.size(path) - file.tell()
        if store.exists(offsets):
            count = _last_offset(offsets, f"{name}.offsets")
            width = width or (4 if size == 4 * count else 2)
            edges = _offsets(offsets)
        else:
            width = width or usual_width
            count = size // width
            edges = iter((0, count))
        damaged = ValueError(f"{name} is cut off, or does not match its offsets: encode again")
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


def _last_offset(path: str, name: str) -> int:
    store = store_of(path)
    size = store.size(path)
    if not size or size % OFFSET_SIZE:
        raise ValueError(f"{name} is cut off: encode again")
    with store.open(path) as file:
        file.seek(size - OFFSET_SIZE)
        return array("Q", file.read(OFFSET_SIZE))[0]


def _offsets(path: str) -> Iterator[int]:
    with store_of(path).open(path) as file:
        while data := file.read(_READ_SIZE):
            yield from array("Q", data)
