"""A corpus to a token file, or to a folder of shards."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import corpus
from .._native.block import Block
from .._util import import_on_use, progress_bars, public
from .._util.arguments import switch, whole_number
from .._util.threads import thread_count
from ..storage.stores import location, store_of
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from . import megatron_index
from .jobs import Job, encode_blocks, encode_parts
from .single import open_single
from .writer import Tally

if TYPE_CHECKING:
    from concurrent import futures

    from ..corpus import executors
    from . import shard_folder, texts
else:
    import_on_use(globals(), "concurrent.futures", "..corpus.executors", ".shard_folder", ".texts")


_SHARD_SIZE = 1 << 28
_SUFFIXES = (".bin", ".npy")
_LARGEST_NARROW_VOCABULARY = 1 << 16


@public
@dataclass(frozen=True)
class TokenFiles:
    """What `encode_files` wrote."""

    paths: tuple[str, ...]  # the token file, or the shards in order
    dtype: str
    tokens: int
    documents: int
    skipped: int  # bad records, under `skip_bad_records`
    reused: int  # shards kept from an earlier run


@public
def encode_files(
    tok: Tokenizer,
    files: corpus.Files | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    texts: Iterable[str | bytes] | None = None,
    dtype: Any = None,
    index: str | None = None,
    bos: bool | str = False,
    eos: bool | str = False,
    allowed_special: Collection[str] | str = (),
    lossless: bool = False,
    shard_size: int | None = None,
    threads: int | None = None,
    executor: futures.Executor | None = None,
    progress: bool = False,
    document: str | None = None,
    field: str | None = None,
    encoding: str = "utf-8",
    input_format: str = "auto",
    skip_bad_records: bool = False,
) -> TokenFiles:
    """Write the ids of every document of `files` or `texts`, in memory of a fixed size.

    An `output` that ends in `.bin` holds bare ids and one that ends in `.npy` is a NumPy array.
    Beside it, `OUTPUT.offsets` holds 0 and then each document's end, as uint64. A folder gets a
    `.bin` shard for about every `shard_size` bytes of input (256 MiB by default), and a rerun
    keeps those that are complete and current. `dtype` is "uint16" or "uint32"; the default is the
    narrower that fits. `index="megatron"` also writes Megatron-LM's `.idx` beside each `.bin`.

    `files` and `output` may be URLs of an object store. A run that fails leaves the older output
    whole. The workers of an `executor` must see the files and the output at the same paths.

    >>> encode_files(gpt2, texts=["One.", "Two."], output="tokens.bin").documents
    2
    """
    if output is None:
        raise TypeError('name the output, as in encode_files(tok, files, output="tokens.bin")')
    if (files is None) == (texts is None):
        raise TypeError("pass either files or texts")
    path = location(output)
    is_folder = _is_folder(path)
    if shard_size is not None:
        shard_size = whole_number("shard_size", shard_size, 1)
        if not is_folder:
            raise ValueError(f"shard_size is for a folder of shards, and {path!r} is one file")
    megatron = _wants_megatron(index, path, is_folder)
    progress = switch("progress", progress)

    reading = corpus.Reading(
        document=document,
        field=field,
        encoding=encoding,
        input_format=input_format,
        skip_bad_records=skip_bad_records,
        default_document=corpus.default_document(tok.mode),
    )
    if files is None:
        reading.refuse_without_files()
    if reading.input_format == "tsv":
        raise ValueError('input_format="tsv" is for training: a token file holds no weights')
    if not isinstance(allowed_special, str | bytes):
        allowed_special = sorted(allowed_special or ())
    options: dict[str, Any] = {
        "bos": bos,
        "eos": eos,
        "allowed_special": allowed_special,
        "lossless": lossless,
    }
    encoding_of(tok, **options)  # refuses a bad option before anything is written
    dtype = _dtype(dtype, tok.vocab_size, megatron)

    parts = [] if files is None else _inputs(files, reading, path, is_folder)
    if executor is not None:
        executor = executors.usable(executor, parts)
    threads = thread_count(1 if executor and threads is None else threads)
    job = Job(reading, options, dtype, megatron, threads)
    size = corpus.total_size(parts) if parts else None
    with progress_bars.bar(progress, size, "B", "encoding") as bar:
        run = _Run(tok, job, parts, texts, executor, bar)
        if is_folder:
            paths, tally, reused = run.to_folder(path, shard_size or _SHARD_SIZE)
        else:
            paths, tally, reused = [path], run.to_file(path), 0
    tally.skipped.report()
    return TokenFiles(
        tuple(paths), dtype, tally.tokens, tally.documents, tally.skipped.count, reused
    )


@dataclass
class _Run:
    """One call's work, whichever its input and its output."""

    tok: Tokenizer
    job: Job
    parts: list[corpus.Part]
    texts: Iterable[str | bytes] | None
    executor: futures.Executor | None
    bar: progress_bars.Bar

    def __post_init__(self) -> None:
        self.encoder = encoding_of(self.tok, **self.job.options)

    def to_file(self, path: str) -> Tally:
        job = self.job
        with open_single(path, job) as single:
            if self.texts is not None:
                blocks = self._blocks(self.texts)
                encoded = encode_blocks(self.encoder, blocks, job.threads, job.width)
                return single.publish(encoded, corpus.Skipped())
            if self.executor:
                size = executors.task_size(self.parts)
                plan = corpus.plan(self.parts, size, job.reading, self.encoder.boundary)
                work = single.encode_on_workers(self.tok, plan, self.executor, self.bar)
                return single.publish(*work)
            folder = single.scratch_folder()
            work = encode_parts(self.encoder, job, self.parts, self.bar.update, folder)
            return single.publish(*work)

    def to_folder(self, path: str, shard_size: int) -> tuple[list[str], Tally, int]:
        with shard_folder.open_folder(path, self.tok, self.job) as folder:
            if self.texts is not None:
                groups = texts.in_shards(self._blocks(self.texts), shard_size)
                shards = folder.encode_groups(groups)
                unfinished = [False] * len(shards)
            else:
                # Megatron reads each shard alone, so there a document must stay in one.
                boundary = _nowhere if self.job.megatron else self.encoder.boundary
                plan = corpus.plan(self.parts, shard_size, self.job.reading, boundary)
                shards = folder.encode_plan(plan, self.executor, self.bar)
                unfinished = [parts[-1].unfinished for parts in plan]
            return *folder.publish(shards, unfinished), folder.reused

    def _blocks(self, texts: Iterable[str | bytes]) -> Iterator[Block]:
        for block, _ in corpus.from_texts(texts, self.encoder.boundary):
            self.bar.update(len(block.data))
            yield block


def _nowhere(text: bytes, start: int) -> int:
    """Find no place at which a document may be cut."""
    return -1


def _is_folder(path: str) -> bool:
    store = store_of(path)
    suffix = os.path.splitext(path)[1].lower()
    if store.is_folder(path) or (path and not suffix and not store.exists(path)):
        return True
    if suffix not in _SUFFIXES:
        raise ValueError(
            f"the output {path!r} must end in .bin or .npy, or be a folder (a new one may end in /)"
        )
    return False


def _wants_megatron(index: str | None, path: str, is_folder: bool) -> bool:
    if index is None:
        return False
    if index != "megatron":
        raise ValueError(f'index must be "megatron" or None, not {index!r}')
    if not is_folder and not path.endswith(".bin"):
        raise ValueError(f"Megatron reads only files that end in .bin, so not {path!r}")
    return True


def _inputs(
    files: corpus.Files, reading: corpus.Reading, output: str, is_folder: bool
) -> list[corpus.Part]:
    """List the corpus, less the shards that an earlier run wrote into one of its folders."""
    store = store_of(output)

    def is_output(path: str) -> bool:
        if is_folder:
            name = os.path.basename(path)
            return shard_folder.is_dataset_name(name) and _same(path, store.join(output, name))
        if path.lower().endswith(_SUFFIXES) and _same(path, output):
            raise ValueError(f"the output {output!r} is also the input: put it somewhere else")
        return False

    if not (parts := corpus.select(files, reading, leave_out=is_output)):
        raise ValueError("no corpus is given: name at least one file")
    if corpus.total_size(parts) == 0:
        raise corpus.Skipped().empty_corpus()
    return parts


def _same(path: str, other: str) -> bool:
    return store_of(path).resolve(path) == store_of(other).resolve(other)


def _dtype(dtype: Any, vocab_size: int, megatron: bool) -> str:
    fits_narrow = vocab_size <= _LARGEST_NARROW_VOCABULARY
    if dtype is None:
        narrow = vocab_size < megatron_index.NARROW_BELOW if megatron else fits_narrow
        return "uint16" if narrow else "uint32"
    name = getattr(dtype, "__name__", str(dtype))  # NumPy's too
    if name not in ("uint16", "uint32"):
        raise ValueError(f'dtype must be "uint16" or "uint32", not {dtype!r}')
    if name == "uint16" and not fits_narrow:
        raise ValueError(
            f'uint16 is too narrow for ids up to {vocab_size - 1:,}: pass dtype="uint32"'
        )
    return name
