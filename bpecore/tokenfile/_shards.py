"""Shards: token files that are each written alone, here or by a worker.

A shard counts as complete only while its receipt exists. The receipt is removed before the shard
is touched and written after it is whole, and it names everything that the ids depend on.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
from array import array
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from .. import __version__, corpus
from .._util._atomic import write_atomically
from .._util._progress import Bar
from ..tokenizer import Tokenizer
from ._writer import Job, Tally, token_file, write

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..corpus._executors import Stop
    from ..tokenizer._encoding import Encoding

Plan = list[list[corpus.Part]]
INDEX = "shards.json"
_SHARD = re.compile(r"\.*(shard-\d{5,}\.bin)(\.offsets|\.receipt)?(\.[0-9a-f]+\.partial)?")
_SCRATCH = ".bpecore-work-"
_COPY_SIZE = 1 << 20


def owns(name: str) -> bool:
    return name == INDEX or bool(_SHARD.fullmatch(name))


def fill_folder(
    tok: Tokenizer, job: Job, plan: Plan, folder: str, executor: Executor | None, bar: Bar
) -> tuple[list[str], Tally, int]:
    """Write the missing shards. Return all their paths, their tally and how many were kept."""
    os.makedirs(folder, exist_ok=True)
    model = hashlib.sha256(tok.to_bytes()).hexdigest()
    paths = _shard_paths(folder, len(plan))
    keys = [_key(model, job, parts) for parts in plan]
    tallies = {i: kept for i, path in enumerate(paths) if (kept := _kept(path, keys[i]))}
    reused = len(tallies)
    bar.update(sum(corpus.total_size(plan[i]) or 0 for i in tallies))

    missing = {i: (plan[i], paths[i], keys[i]) for i in range(len(plan)) if i not in tallies}
    if missing:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, INDEX))
    if executor:
        with _scratch(folder) as scratch:
            tallies |= _run(executor, tok, job, missing, scratch, bar)
    else:
        encoder = tok._encoding(**job.options)
        tallies |= {i: _write_shard(encoder, job, *missing[i], bar.update) for i in missing}

    total = Tally()
    shards = []
    for i, path in enumerate(paths):
        total.add(tallies[i])
        counts = {"tokens": tallies[i].tokens, "documents": tallies[i].documents}
        shards.append(
            {"file": os.path.basename(path), **counts, "unfinished": plan[i][-1].unfinished}
        )
    if not total.documents:
        _sweep(folder, [])
        raise total.skipped.empty_corpus()
    _sweep(folder, paths)
    index = {"dtype": job.dtype, "model_sha256": model, "tokens": total.tokens}
    index |= {"documents": total.documents, "shards": shards}
    write_atomically(os.path.join(folder, INDEX), f"{json.dumps(index, indent=1)}\n".encode())
    return paths, total, reused


def write_through_shards(
    tok: Tokenizer, job: Job, plan: Plan, path: str, executor: Executor, bar: Bar
) -> Tally:
    """Have workers write shards beside `path`, and join them."""
    with token_file(path, job.width) as writer, _scratch(os.path.dirname(path)) as scratch:
        paths = _shard_paths(scratch, len(plan))
        tasks = {i: (parts, paths[i], "") for i, parts in enumerate(plan)}
        for i, tally in sorted(_run(executor, tok, job, tasks, scratch, bar).items()):
            origin = writer.tally.tokens
            with open(paths[i], "rb") as ids, open(f"{paths[i]}.offsets", "rb") as offsets:
                while data := ids.read(_COPY_SIZE):
                    writer.add(data, array("Q"))
                offsets.seek(8)
                for left in range(tally.documents * 8, 0, -_COPY_SIZE):
                    writer.add(b"", array("Q", offsets.read(min(left, _COPY_SIZE))), origin)
            os.unlink(paths[i])
            writer.tally.skipped.add(tally.skipped.count, tally.skipped.first)
        if not writer.tally.documents:
            raise writer.tally.skipped.empty_corpus()
    return writer.tally


def _shard_paths(folder: str, count: int) -> list[str]:
    digits = max(len(str(count - 1)), 5)  # so that the names sort in order
    return [os.path.join(folder, f"shard-{i:0{digits}}.bin") for i in range(count)]


@contextmanager
def _scratch(folder: str) -> Iterator[str]:
    path = os.path.join(os.getcwd(), tempfile.mkdtemp(prefix=_SCRATCH, dir=folder or "."))
    try:
        shutil.copymode(folder or ".", path)  # workers may run as another user
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _run(
    executor: Executor,
    tok: Tokenizer,
    job: Job,
    shards: dict[int, tuple[list[corpus.Part], str, str]],
    scratch: str,
    bar: Bar,
) -> dict[int, Tally]:
    from ..corpus import _executors

    model = os.path.join(scratch, "model")  # megabytes that would otherwise go with every task
    tok.save(model)
    numbers = list(shards)
    tasks = (
        (model, job, parts, os.path.join(os.getcwd(), path), key)
        for parts, path, key in shards.values()
    )
    tallies = {}
    with closing(_executors.run(executor, _shard_task, tasks)) as results:
        for index, tally in results:
            tallies[numbers[index]] = tally
            bar.update(corpus.total_size(shards[numbers[index]][0]) or 0)
    return tallies


def _shard_task(
    stop: Stop, model: str, job: Job, parts: list[corpus.Part], path: str, key: str
) -> Tally:
    try:
        with open(model, "rb") as file:
            tok = Tokenizer(file.read())
    except FileNotFoundError as error:
        problem = "A worker cannot see the output folder, which must be on shared storage"
        raise OSError(error.errno, problem, os.path.dirname(os.path.dirname(model))) from None
    return _write_shard(tok._encoding(**job.options), job, parts, path, key, stop.check)


def _write_shard(
    encoder: Encoding,
    job: Job,
    parts: list[corpus.Part],
    path: str,
    key: str,
    on_read: Callable[[int], object],
) -> Tally:
    with suppress(FileNotFoundError):
        os.unlink(_receipt(path))
    tally = write(encoder, job, parts, path, on_read)
    if key:
        receipt = {"key": key, "files": _stamps(path), **asdict(tally)}
        write_atomically(_receipt(path), json.dumps(receipt).encode())
    return tally


def _receipt(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.receipt")


def _stamps(path: str) -> list[list[int]]:
    return [[s.st_size, s.st_mtime_ns] for s in map(os.stat, (path, f"{path}.offsets"))]


def _key(model: str, job: Job, parts: list[corpus.Part]) -> str:
    """Digest all that a shard's content depends on. A pipe has no key: it is never the same."""
    if corpus.total_size(parts) is None:
        return ""
    inputs = []
    for part in parts:
        status = os.stat(part.path)  # unlike mtime, ctime cannot be set back
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        inputs.append([*part._replace(path=os.path.realpath(part.path)), *stamp])
    facts = [__version__, model, asdict(job.reading), job.options, job.dtype, inputs]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _kept(path: str, key: str) -> Tally | None:
    with suppress(OSError, ValueError, KeyError, TypeError), open(_receipt(path), "rb") as file:
        receipt = json.load(file)
        if receipt["key"] == key and receipt["files"] == _stamps(path):
            skipped = corpus.Skipped(**receipt["skipped"])
            return Tally(receipt["tokens"], receipt["documents"], skipped)
    return None


def _sweep(folder: str, paths: list[str]) -> None:
    """Remove the shards of an earlier, longer run, and what killed processes left."""
    current = set(map(os.path.basename, paths))
    for name in os.listdir(folder):
        if name.startswith(_SCRATCH):
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
        elif (match := _SHARD.fullmatch(name)) and (match[3] or match[1] not in current):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))
