"""A folder of shards: what in it is bpecore's, what can be kept, and publishing the rest."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from .. import corpus
from .._native.block import Block
from ..storage.publishing import Output, open_output
from ..storage.stores import store_of
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from . import sharding
from .index import INDEX, Entry, index_bytes, parse_index, with_files_renamed
from .jobs import Job, encode_blocks
from .sharding import Shard, Task, shard_name
from .writer import Tally, file_names

_SHARD_FILE = re.compile(r"(shard-\d{5,})\.(bin|bin\.offsets|idx)")
_RECEIPT = re.compile(r"\.(shard-\d{5,}\.bin)\.receipt")
_LEFT_BY_A_KILL = re.compile(r"\.+shard-\d{5,}\.bin[.a-z]*\.[0-9a-f]+\.partial")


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
        job, kept = self._job, self._output.kept
        keys = store_of(plan[0][0].path).each(partial(sharding.task_key, self._model, job), plan)
        tasks = [Task(shard_name(i, len(plan)), keys[i], parts) for i, parts in enumerate(plan)]
        shards = self._finished(tasks)
        self.reused = len(shards)
        reused = [part for task in tasks if task.name in shards for part in task.parts]
        source.on_read(corpus.total_size(reused) or 0)
        missing = [task for task in tasks if task.name not in shards]
        self._store.make_folder(kept)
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
            shards.append(
                sharding.write_shard(
                    sharding.home(task, self._output), task, job, encoded, corpus.Skipped()
                )
            )
        return shards

    def publish(self, shards: list[Shard], unfinished: list[bool]) -> tuple[list[str], Tally]:
        """Make `shards` the folder's dataset. Return their paths and their tally."""
        output, job = self._output, self._job
        names = [shard_name(number, len(shards)) for number in range(len(shards))]
        fresh = {
            name: shard
            for name, shard in zip(names, shards, strict=True)
            if shard.path != output.path(name)
        }
        total, entries = Tally(), []
        for name, (_, _, tally), goes_on in zip(names, shards, unfinished, strict=True):
            total.add(tally)
            entries.append(Entry(name, tally.tokens, tally.documents, goes_on, tally.checksums))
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
        self._store.write(index, index_bytes(job, self._model, total, entries))
        output.publish(files, guards={INDEX: self._stand_in(files)})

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

    def _old_index(self) -> bytes | None:
        path = self._output.path(INDEX)
        return self._store.read(path) if self._store.exists(path) else None

    def _stand_in(self, changing: dict[str, str | None]) -> bytes | None:
        """Return an index of the old dataset that stays true while its files are replaced."""
        if (data := self._old_index()) is None:
            return None
        old_name = self._output.old_name
        return with_files_renamed(data, lambda name: old_name(name) if name in changing else name)

    def _own_files(self) -> dict[str, str]:
        """Map each file that bpecore wrote here to its shard. Refuse others that are in the way."""
        listed = set()
        if (data := self._old_index()) is not None:
            if (index := parse_index(data)) is None:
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
        path = self._store.join(self._path, name)
        return ValueError(f"{path} {problem}: move it away, or name another output")
