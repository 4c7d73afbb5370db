"""A corpus to a token file, or to a folder of shards."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import corpus
from .._util import public
from .._util.arguments import whole_number
from ..storage.overwriting import check_output, is_same_file
from ..storage.publishing import Output, open_output
from ..storage.stores import location, redacted, store_of
from ..tokenizer import Tokenizer
from ..tokenizer.internal import encoding_of
from . import shard_folder, sharding
from .jobs import Job, encode
from .sharding import Task
from .writer import Totals, file_names, is_megatron_index_of, write_tokens

_SHARD_SIZE = 1 << 28
_SUFFIXES = (".bin", ".npy")
_LARGEST_NARROW_VOCABULARY = 1 << 16
_MEGATRON_NARROW_BELOW = 65_500  # Megatron stores a smaller vocabulary's ids as uint16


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
    executor: Executor | None = None,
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
    A plain file is one document, unless `document="line"`.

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
            raise ValueError(f"shard_size is for a folder, and {redacted(path)!r} is one file")
    megatron = _wants_megatron(index, path, is_folder)

    reading = corpus.Reading(
        document=document,
        field=field,
        encoding=encoding,
        input_format=input_format,
        skip_bad_records=skip_bad_records,
        default_document="file",
    )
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

    with corpus.open_corpus(
        files,
        reading,
        texts=texts,
        threads=threads,
        executor=executor,
        progress=progress,
        leave_out=partial(_is_old_shard, folder=path) if is_folder else None,
    ) as source:
        if source.size == 0:
            raise source.skipped.empty_corpus()
        job = Job(reading, options, dtype, megatron, source.threads)
        if is_folder:
            paths, totals, reused = _to_folder(source, tok, job, path, shard_size or _SHARD_SIZE)
        else:
            paths, totals, reused = [path], _to_file(source, tok, job, path), 0
        source.skipped = totals.skipped  # which includes those of the reused shards
    return TokenFiles(
        tuple(paths), dtype, totals.tokens, totals.documents, totals.skipped.count, reused
    )


def _to_file(source: corpus.Corpus, tok: Tokenizer, job: Job, path: str) -> Totals:
    encoder = encoding_of(tok, **job.options)
    with open_output(path) as output:
        kinds = "token file", "list of offsets", "Megatron index"
        for written, kind in zip(file_names(path, job.megatron), kinds, strict=False):
            check_output(written, kind, (part.path for part in source.parts))
        names = file_names(output.store.split(path)[1], job.megatron)
        outdated = None if job.megatron else _outdated_index(output, names[0])
        staged = [output.stage(name) for name in names]
        if source.executor:  # workers write shards, which are then joined
            plan = source.plan(encoder.boundary)
            tasks = [Task(sharding.shard_name(i), "", parts) for i, parts in enumerate(plan)]
            plain = job._replace(megatron=False)
            encoded = sharding.joined(sharding.write_shards(source, tok, plain, tasks, output))
        else:
            encoded = encode(encoder, source, job.width, output.work)
        totals = write_tokens(staged, encoded, job)
        totals.skipped = source.skipped
        if not totals.documents:
            raise source.skipped.empty_corpus()
        files: dict[str, str | None] = dict(zip(names, staged, strict=True))
        if outdated:
            files[outdated] = None
        output.publish(files)
    return totals


def _outdated_index(output: Output, name: str) -> str | None:
    """Name the Megatron index of the ids that are being replaced, if bpecore wrote one."""
    _, offsets, index = file_names(name, megatron=True)
    if name.lower().endswith(".npy") or not output.store.exists(output.path(index)):
        return None
    if not is_megatron_index_of(output.path(index), output.path(offsets)):
        raise ValueError(
            f"{index} would not describe the new {name}, and bpecore did not write it: "
            "move it away, or name another output"
        )
    return index


def _to_folder(
    source: corpus.Corpus, tok: Tokenizer, job: Job, path: str, shard_size: int
) -> tuple[list[str], Totals, int]:
    boundary = encoding_of(tok, **job.options).boundary
    with shard_folder.open_folder(path, tok, job) as folder:
        if source.in_memory:
            blocks = (block for block, _ in source.blocks(boundary))
            shards = folder.encode_groups(sharding.in_shards(blocks, shard_size))
            unfinished = [False] * len(shards)
        else:
            # Megatron reads each shard alone, so there a document must stay in one.
            plan = source.plan(None if job.megatron else boundary, shard_size)
            shards = folder.encode_plan(source, plan)
            unfinished = [parts[-1].unfinished for parts in plan]
        return *folder.publish(shards, unfinished), folder.reused


def _is_folder(path: str) -> bool:
    store = store_of(path)
    suffix = os.path.splitext(path)[1].lower()
    if store.is_folder(path) or (path and not suffix and not store.exists(path)):
        return True
    if suffix not in _SUFFIXES:
        raise ValueError(
            f"the output {redacted(path)!r} must end in .bin or .npy, or be a folder "
            "(a new one may end in /)"
        )
    return False


def _wants_megatron(index: str | None, path: str, is_folder: bool) -> bool:
    if index is None:
        return False
    if index != "megatron":
        raise ValueError(f'index must be "megatron" or None, not {index!r}')
    if not is_folder and not path.endswith(".bin"):
        raise ValueError(f"Megatron reads only files that end in .bin, so not {redacted(path)!r}")
    return True


def _is_old_shard(path: str, folder: str) -> bool:
    """Tell what an earlier run wrote into `folder`, which may be inside the corpus."""
    name = os.path.basename(path)
    in_folder = store_of(folder).join(folder, name) if shard_folder.is_dataset_name(name) else None
    return in_folder is not None and is_same_file(path, in_folder)


def _dtype(dtype: Any, vocab_size: int, megatron: bool) -> str:
    fits_narrow = vocab_size <= _LARGEST_NARROW_VOCABULARY
    if dtype is None:
        narrow = vocab_size < _MEGATRON_NARROW_BELOW if megatron else fits_narrow
        return "uint16" if narrow else "uint32"
    name = getattr(dtype, "__name__", str(dtype))  # NumPy's too
    if name not in ("uint16", "uint32"):
        raise ValueError(f'dtype must be "uint16" or "uint32", not {dtype!r}')
    if name == "uint16" and not fits_narrow:
        raise ValueError(
            f'uint16 is too narrow for ids up to {vocab_size - 1:,}: pass dtype="uint32"'
        )
    return name
