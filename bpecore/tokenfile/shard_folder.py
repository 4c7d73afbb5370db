"""A folder of shards: its index, what in it can be kept, and publishing the rest."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from .. import corpus
from .._native.block import Block
from ..storage.publishing import Output, open_output
from ..storage.stores import redacted, store_of
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of, model_of
from . import sharding
from .jobs import Job, encode_blocks
from .sharding import Shard, Task, shard_name
from .writer import Totals, file_names

INDEX = "shards.json"
_WIDTHS = {"uint16": 2, "uint32": 4}
_SHARD_FILE = re.compile(r"(shard-\d{5,})\.(bin|bin\.offsets|idx)")
_RECEIPT = re.compile(r"\.(shard-\d{5,}\.bin)\.receipt")
_LEFT_BY_A_KILL = re.compile(r"\.+shard-\d{5,}\.bin[.a-z]*\.[0-9a-f]+\.partial")


class Entry(NamedTuple):
    file: str
    tokens: int
    documents: int  # those that end in this shard
    unfinished: bool  # one more document goes on in the next shard
    adler32: list[int] | None = None  # of the ids and of the offsets; an older index has none


class Index(NamedTuple):
    width: int
    megatron: bool
    shards: list[Entry]
    vocab_size: int
    vocabulary_sha256: str | None  # an older index has none


def parse_index(data: bytes) -> Index | None:
    """Return the index, or None if bpecore did not write this or it is damaged."""
    try:
        content = json.loads(data)
        shards = [_entry(shard) for shard in content["shards"]]
        if not isinstance(content["model_sha256"], str):
            return None
        if sum(shard.tokens for shard in shards) != content["tokens"]:
            return None
        if sum(shard.documents for shard in shards) != content["documents"]:
            return None
        return Index(
            width=_WIDTHS[content["dtype"]],
            megatron=content.get("index") == "megatron",
            shards=shards,
            vocab_size=int(content.get("vocab_size", 0)),
            vocabulary_sha256=content.get("vocabulary_sha256"),
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def vocabulary_digest(tok: Tokenizer, size: int) -> str:
    """Digest the first `size` tokens, so that a model with more tokens added still matches."""
    tokens = model_of(tok).tokens[:size]
    lengths = " ".join(map(str, map(len, tokens)))
    return hashlib.sha256(f"{lengths}\n".encode() + b"".join(tokens)).hexdigest()


def _entry(shard: dict[str, Any]) -> Entry:
    if not isinstance(shard["file"], str):
        raise TypeError("a shard's name must be a string")
    return Entry(**{name: shard[name] for name in Entry._fields if name in shard})


def is_dataset_name(name: str) -> bool:
    return name == INDEX or bool(_SHARD_FILE.fullmatch(name))


@contextmanager
def open_folder(path: str, tok: Tokenizer, job: Job) -> Iterator[Folder]:
    with open_output(store_of(path).join(path, INDEX), whole_folder=True) as output:
        yield Folder(path, output, tok, job)


class Folder:
    def __init__(self, path: str, output: Output, tok: Tokenizer, job: Job) -> None:
        self._path, self._output, self._tok, self._job = path, output, tok, job
        self._store = output.store
        self._model = hashlib.sha256(tok.to_bytes()).hexdigest()
        self._own_files()  # refuses now what would be refused after all the work
        self.reused = 0

    def encode_plan(self, source: corpus.Corpus, plan: list[list[corpus.Part]]) -> list[Shard]:
        """Return a shard for each list of parts, writing those that no earlier run finished."""
        job = self._job
        keys = store_of(plan[0][0].path).each(partial(sharding.task_key, self._model, job), plan)
        tasks = [Task(shard_name(i, len(plan)), keys[i], parts) for i, parts in enumerate(plan)]
        shards = self._finished(tasks)
        self.reused = len(shards)
        reused = [part for task in tasks if task.name in shards for part in task.parts]
        source.on_read(corpus.total_size(reused) or 0)
        missing = [task for task in tasks if task.name not in shards]
        written = sharding.write_shards(source, self._tok, job, missing, self._output)
        shards.update(zip((task.name for task in missing), written, strict=True))
        return [shards[task.name] for task in tasks]

    def encode_groups(self, groups: Iterable[Iterable[Block]]) -> list[Shard]:
        """Write a shard for each group of blocks."""
        job, shards = self._job, []
        encoder = encoding_of(self._tok, **job.options)
        for number, blocks in enumerate(groups):
            task = Task(shard_name(number), "", [])
            encoded = encode_blocks(encoder, blocks, job.threads, job.width)
            home = sharding.home(task, self._output)
            shards.append(sharding.write_shard(home, task, job, encoded, corpus.Skipped()))
        return shards

    def publish(self, shards: list[Shard], unfinished: list[bool]) -> tuple[list[str], Totals]:
        """Make `shards` the folder's dataset. Return their paths and their totals."""
        output, job = self._output, self._job
        names = [shard_name(number, len(shards)) for number in range(len(shards))]
        fresh = {
            name: shard
            for name, shard in zip(names, shards, strict=True)
            if shard.path != output.path(name)
        }
        total, entries = Totals(), []
        for name, (_, _, totals), goes_on in zip(names, shards, unfinished, strict=True):
            total.add(totals)
            entries.append(Entry(name, totals.tokens, totals.documents, goes_on, totals.checksums))
        if not total.documents:
            for shard in fresh.values():
                self._store.remove(self._store.split(shard.path)[0])
            raise total.skipped.empty_corpus()

        unchanged = set(names) - set(fresh)
        files: dict[str, str | None] = {
            name: None for name, shard in self._own_files().items() if shard not in unchanged
        }
        for name, shard in fresh.items():
            staged = file_names(shard.path, job.megatron)
            files.update(zip(file_names(name, job.megatron), staged, strict=True))
        files[INDEX] = index = output.scratch(INDEX)
        self._store.write(index, self._index_bytes(total, entries))
        output.publish(files)

        with suppress(OSError):  # the dataset is whole, and receipts only spare a rerun its work
            placed = [shard._replace(path=output.path(name)) for name, shard in fresh.items()]
            self._store.each(partial(sharding.write_receipt, job=job), placed)
            for name in filter(_LEFT_BY_A_KILL.fullmatch, self._store.names(output.folder)):
                self._store.remove(output.path(name))
        return [self._store.join(self._path, name) for name in names], total

    def _finished(self, tasks: list[Task]) -> dict[str, Shard]:
        """Find the tasks' shards in the dataset, or among those of a run that did not end."""
        store, kept = self._store, self._output.kept
        attempts: dict[str, list[str]] = {}
        for name in store.names(kept):
            attempts.setdefault(name.partition("-")[0], []).append(store.join(kept, name))

        def find(task: Task) -> Shard | None:
            for folder in self._output.folder, *attempts.get(sharding.attempt_prefix(task.key), ()):
                if shard := sharding.finished(store.join(folder, task.name), task.key, self._job):
                    return shard
            return None

        found = zip(tasks, store.each(find, tasks), strict=True)
        return {task.name: shard for task, shard in found if shard}

    def _index_bytes(self, total: Totals, entries: list[Entry]) -> bytes:
        content: dict[str, Any] = {"dtype": self._job.dtype, "model_sha256": self._model}
        content["vocab_size"] = self._tok.vocab_size
        content["vocabulary_sha256"] = vocabulary_digest(self._tok, self._tok.vocab_size)
        if self._job.megatron:
            content["index"] = "megatron"
        content |= {"tokens": total.tokens, "documents": total.documents}
        content["shards"] = [entry._asdict() for entry in entries]
        return f"{json.dumps(content, indent=1)}\n".encode()

    def _own_files(self) -> dict[str, str]:
        """Map each file that bpecore wrote here to its shard. Refuse others that are in the way."""
        listed = set()
        if self._store.exists(index_path := self._output.path(INDEX)):
            if (index := parse_index(self._store.read(index_path))) is None:
                raise self._in_the_way(INDEX, "is damaged, or bpecore did not write it")
            listed = {
                name for shard in index.shards for name in file_names(shard.file, index.megatron)
            }
        own = {}
        for name in sorted(self._store.names(self._output.folder)):
            if match := _RECEIPT.fullmatch(name):
                own[name] = match[1]
            elif match := _SHARD_FILE.fullmatch(name):
                shard, path = f"{match[1]}.bin", self._output.path(name)
                if name in listed or path in sharding.vouched_for(self._output.path(shard)):
                    own[name] = shard
                elif self._job.megatron or os.path.splitext(name)[1] != ".idx":
                    raise self._in_the_way(name, "has a shard's name, but bpecore did not write it")
        return own

    def _in_the_way(self, name: str, problem: str) -> ValueError:
        path = redacted(self._store.join(self._path, name))
        return ValueError(f"{path} {problem}: move it away, or name another output")
