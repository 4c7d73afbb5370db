"""One token file as the output, with the files beside it."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import contextmanager

from .. import corpus
from .._util.warning import warn
from ..storage.publishing import Output, open_output
from ..tokenizer import Tokenizer
from . import megatron_index, sharding
from .jobs import Encoded, Job
from .writer import OFFSET_SIZE, Tally, file_names, write_tokens

_COPY_SIZE = 1 << 20


@contextmanager
def open_single(path: str, job: Job) -> Iterator[Single]:
    with open_output(path) as output:
        yield Single(output.store.split(path)[1], output, job)


class Single:
    def __init__(self, name: str, output: Output, job: Job) -> None:
        self._name, self._output, self._job = name, output, job

    def scratch_folder(self) -> str:
        return self._output.store.split(self._output.scratch(self._name))[0]

    def encode_on_workers(
        self, source: corpus.Corpus, tok: Tokenizer, plan: list[list[corpus.Part]]
    ) -> Encoded:
        """Have workers write shards, and return their ids as those of one file."""
        tasks = [sharding.Task(sharding.shard_name(i), "", parts) for i, parts in enumerate(plan)]
        job, folder = self._job._replace(megatron=False), self._output.scratch("shards")
        self._output.store.make_folder(folder)
        return self._joined(sharding.write_shards(source, tok, job, tasks, self._output))

    def publish(self, encoded: Encoded, skipped: corpus.Skipped) -> Tally:
        output = self._output
        names = file_names(self._name, self._job.megatron)
        paths = [output.stage(name) for name in names]
        tally = write_tokens(paths, encoded, self._job)
        tally.skipped = skipped
        if not tally.documents:
            raise skipped.empty_corpus()
        files: dict[str, str | None] = dict(zip(names, paths, strict=True))
        files |= dict.fromkeys(self._outdated())
        output.publish(files, guards={name: None for name in files if name != self._name})
        return tally

    def _joined(self, shards: list[sharding.Shard]) -> Encoded:
        store = self._output.store
        for shard in shards:
            ids_path, offsets_path = file_names(shard.path, megatron=False)
            with store.open(offsets_path) as offsets:  # first, as they count from the next id
                offsets.seek(OFFSET_SIZE)
                for left in range(shard.tally.documents * OFFSET_SIZE, 0, -_COPY_SIZE):
                    yield b"", array("Q", offsets.read(min(left, _COPY_SIZE)))
            with store.open(ids_path) as ids:
                while data := ids.read(_COPY_SIZE):
                    yield data, array("Q")
            store.remove(ids_path)

    def _outdated(self) -> list[str]:
        """Name the Megatron index of the ids that are being replaced, if bpecore wrote one."""
        _, offsets, index = file_names(self._name, megatron=True)
        path = self._output.path(index)
        if self._job.megatron or self._name.lower().endswith(".npy"):
            return []
        if not self._output.store.exists(path):
            return []
        if megatron_index.is_index_of(path, self._output.path(offsets)):
            return [index]
        warn(f"{index} was left as it is, so it does not describe the new {self._name}")
        return []
