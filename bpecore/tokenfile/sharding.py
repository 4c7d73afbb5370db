"""Shards: token files that are each written alone, here or by a worker.

Each attempt at a shard has a folder of its own in the output's work folder, so two workers that
get the same task never meet. A shard counts as finished once its receipt is written. The receipt
holds a key, which digests all that the ids depend on, and the stamps of the files.
"""

from __future__ import annotations

import errno
import hashlib
import json
import os
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import groupby
from typing import NamedTuple

from .. import corpus
from .._native.block import Block
from .._util import __version__
from ..storage.publishing import Output, make_shared_folder
from ..storage.stores import is_url, store_of
from ..tokenizer import Tokenizer
from ..tokenizer.internal import Encoding, encoding_of
from .jobs import Encoded, Job, encode
from .writer import OFFSET_SIZE, Totals, file_names, write_tokens

_LEAST_DIGITS = 5
_COPY_SIZE = 1 << 20


class Task(NamedTuple):
    name: str
    key: str  # empty if nothing could show that the input is the same again, as with a pipe
    parts: list[corpus.Part]


class Shard(NamedTuple):
    path: str
    key: str
    totals: Totals


def shard_name(number: int, count: int = 0) -> str:
    digits = max(len(str(count - 1)), _LEAST_DIGITS)  # so that the names sort in order
    return f"shard-{number:0{digits}}.bin"


def receipt_path(shard: str) -> str:
    store = store_of(shard)
    folder, name = store.split(shard)
    return store.join(folder, f".{name}.receipt")


def write_receipt(shard: Shard, job: Job) -> None:
    store = store_of(shard.path)
    stamps = [store.stamp(path) for path in file_names(shard.path, job.megatron)]
    receipt = {"key": shard.key, "files": stamps, **asdict(shard.totals)}
    store.write(receipt_path(shard.path), json.dumps(receipt).encode())


def vouched_for(shard: str) -> list[str]:
    """Return those files of a shard that are still as its receipt describes them."""
    store = store_of(shard)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        stamps = json.loads(store.read(receipt_path(shard)))["files"]
        files = zip(file_names(shard, megatron=True), stamps, strict=False)
        return [p for p, stamp in files if stamp and store.exists(p) and store.stamp(p) == stamp]
    return []


def finished(path: str, key: str, job: Job) -> Shard | None:
    """Return the shard at `path`, if it is whole and was made from what `key` digests."""
    if not key or vouched_for(path) != file_names(path, job.megatron):
        return None
    with suppress(ValueError, KeyError, TypeError):
        receipt = json.loads(store_of(path).read(receipt_path(path)))
        if receipt["key"] == key:
            skipped = corpus.Skipped(**receipt["skipped"])
            counts = receipt["tokens"], receipt["documents"]
            return Shard(path, key, Totals(*counts, skipped, receipt["checksums"]))
    return None


def task_key(model: str, job: Job, parts: list[corpus.Part]) -> str:
    """Digest all that a shard's content depends on. `model` is the model's own digest."""
    if corpus.total_size(parts) is None:
        return ""
    inputs = []
    for part in parts:
        store = store_of(part.path)
        if not (stamp := store.stamp(part.path)):
            return ""
        if not is_url(part.path):
            stamp.append(os.stat(part.path).st_ctime_ns)  # unlike mtime, it cannot be set back
        inputs.append([part._replace(path=store.resolve(part.path)), stamp])
    facts = [__version__, model, asdict(job.reading), job.options, job.dtype, job.megatron, inputs]
    return hashlib.sha256(json.dumps(facts, default=repr).encode()).hexdigest()


@contextmanager
def _attempt(folder: str, name: str, key: str) -> Iterator[str]:
    """Yield a path for the shard `name` that nobody else uses."""
    store = store_of(folder)
    attempt = store.join(folder, f"{attempt_prefix(key)}-{os.urandom(6).hex()}")
    make_shared_folder(attempt)
    try:
        yield store.join(attempt, name)
    except BaseException:
        with suppress(OSError):
            store.remove(attempt)
        raise


def attempt_prefix(key: str) -> str:
    return key[:16]


def write_shard(
    folder: str, task: Task, job: Job, encoded: Encoded, skipped: corpus.Skipped
) -> Shard:
    unfinished = bool(task.parts) and task.parts[-1].unfinished
    with _attempt(folder, task.name, task.key) as path:
        paths = file_names(path, job.megatron)
        totals = write_tokens(paths, encoded, job, unfinished=unfinished, shard=True)
        totals.skipped = skipped
        shard = Shard(path, task.key, totals)
        if task.key:
            write_receipt(shard, job)
    return shard


def home(task: Task, output: Output) -> str:
    """Return the folder for a task's shard. Only one with a key can serve a later run."""
    make_shared_folder(folder := output.kept if task.key else output.scratch("shards"))
    return folder


def write_shards(
    source: corpus.Corpus, tok: Tokenizer, job: Job, tasks: list[Task], output: Output
) -> list[Shard]:
    """Write a shard for each task, here or on the workers of `source`."""
    plan = [task.parts for task in tasks]
    if not source.executor:
        encoder = encoding_of(tok, **job.options)
        calls = ((encoder, job, task, home(task, output)) for task in tasks)
        return list(source.run(_write_here, plan, calls))
    # The model is megabytes, which would otherwise go with every task. Its name is new, so that
    # a task left over from a killed run cannot take it for its own.
    model = output.scratch(f"{os.urandom(6).hex()}.model")
    output.store.write(model, tok.to_bytes())
    arguments = ((model, job, task, home(task, output), output.folder) for task in tasks)
    return list(source.run(_write_on_worker, plan, arguments))


def _write_here(
    source: corpus.Corpus, encoder: Encoding, job: Job, task: Task, folder: str
) -> Shard:
    encoded = encode(encoder, source, job.width, folder)
    return write_shard(folder, task, job, encoded, source.skipped)


def _write_on_worker(
    source: corpus.Corpus, model: str, job: Job, task: Task, folder: str, output: str
) -> Shard:
    try:
        tok = Tokenizer(store_of(model).read(model))
    except FileNotFoundError:
        problem = "A worker cannot see the output folder, which must be on shared storage"
        raise OSError(errno.ENOENT, problem, output) from None
    return _write_here(source, encoding_of(tok, **job.options), job, task, folder)


def joined(shards: list[Shard]) -> Encoded:
    """Yield the ids of `shards` as those of one file, and remove them to make room for it."""
    for shard in shards:
        store = store_of(shard.path)
        ids_path, offsets_path = file_names(shard.path, megatron=False)
        with store.open(offsets_path) as offsets:  # first, as they count from the next id
            offsets.seek(OFFSET_SIZE)
            for left in range(shard.totals.documents * OFFSET_SIZE, 0, -_COPY_SIZE):
                yield b"", array("Q", offsets.read(min(left, _COPY_SIZE)))
        with store.open(ids_path) as ids:
            while data := ids.read(_COPY_SIZE):
                yield data, array("Q")
        store.remove(ids_path)


# ---- Dividing a stream of texts among shards ----


def in_shards(blocks: Iterable[Block], size: int) -> Iterator[Iterator[Block]]:
    """Yield each shard's blocks. A shard ends with the document that takes it to `size` bytes."""
    for _, group in groupby(_numbered(blocks, size), lambda item: item[0]):
        yield (block for _, block in group)


def _numbered(blocks: Iterable[Block], size: int) -> Iterator[tuple[int, Block]]:
    number, room = 0, size
    for block in blocks:
        ends = block.ends or array("Q")
        complete = len(ends) - block.unfinished
        first = 0
        while first < len(ends):
            start = ends[first - 1] if first else 0
            last = bisect_left(ends, start + room, first, complete)  # which fills the shard
            stop = min(last + 1, len(ends))
            yield number, _documents(block, ends, first, stop)
            room -= ends[stop - 1] - start
            if last < complete:
                number, room = number + 1, size
            first = stop


def _documents(block: Block, ends: array[int] | memoryview, first: int, stop: int) -> Block:
    if stop - first == len(ends):
        return block
    start = ends[first - 1] if first else 0
    return Block(
        block.data[start : ends[stop - 1]],
        array("Q", [end - start for end in ends[first:stop]]),
        continued=block.continued and first == 0,
        unfinished=block.unfinished and stop == len(ends),
    )
