"""A corpus to a token file, or to a folder of shards."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import corpus
from .._util import _progress
from .._util._public import public
from ..tokenizer import _batch
from . import _shards
from ._writer import Job, write

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..tokenizer import Tokenizer

__all__ = ["TokenFiles", "encode_files"]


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
    files: corpus.Files,
    output: str | os.PathLike[str],
    *,
    dtype: Any = None,
    bos: bool = False,
    eos: bool = False,
    allowed_special: Collection[str] | str = (),
    lossless: bool = False,
    shard_size: int = 1 << 28,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    document: str | None = None,
    field: str = "text",
    encoding: str = "utf-8",
    input_format: str = "auto",
    skip_bad_records: bool = False,
) -> TokenFiles:
    """Write the ids of every document of `files`, in memory that does not follow their size.

    An `output` that ends in `.bin` holds bare ids and one that ends in `.npy` is a NumPy array.
    Beside it, `OUTPUT.offsets` holds 0 and then each document's end, as uint64. A folder gets a
    `.bin` shard for about every `shard_size` bytes of input, and a rerun keeps those that are
    complete and current. `dtype` is "uint16" or "uint32"; the default is the narrower that fits.

    The workers of an `executor` must see the files and the output at the same paths.
    """
    reading = corpus.Reading(
        document=corpus.default_document(tok.mode) if document is None else document,
        field=field,
        encoding=encoding,
        input_format=input_format,
        skip_bad_records=skip_bad_records,
    )
    if reading.input_format == "tsv":
        raise ValueError('input_format="tsv" is for training: a token file holds no weights')
    if not isinstance(shard_size, int) or shard_size < 1:
        raise ValueError(f"shard_size must be a positive number of bytes, not {shard_size!r}")
    if not isinstance(allowed_special, str | bytes):
        allowed_special = sorted(allowed_special or ())
    options: dict[str, Any] = {"bos": bool(bos), "eos": bool(eos), "lossless": bool(lossless)}
    options["allowed_special"] = allowed_special
    encoder = tok._encoding(**options)
    path = os.fsdecode(output)
    is_folder = _is_folder(path)
    parts = _inputs(files, path, is_folder)
    if executor is not None:
        from ..corpus import _executors

        executor = _executors.usable(executor, parts)
    threads = _batch.thread_count(1 if executor and threads is None else threads)
    job = Job(reading, options, _dtype(dtype, tok.vocab_size), threads)

    with _progress.bar(progress, corpus.total_size(parts), "B", "encoding") as bar:
        paths, reused = [path], 0
        if is_folder:
            plan = corpus.plan(parts, shard_size, reading, encoder.boundary)
            paths, tally, reused = _shards.fill_folder(tok, job, plan, path, executor, bar)
        elif executor:
            plan = corpus.plan(parts, _executors.task_size(parts), reading, encoder.boundary)
            tally = _shards.write_through_shards(tok, job, plan, path, executor, bar)
        else:
            tally = write(encoder, job, parts, path, bar.update, whole_corpus=True)
    tally.skipped.report()
    return TokenFiles(
        tuple(paths), job.dtype, tally.tokens, tally.documents, tally.skipped.count, reused
    )


def _is_folder(path: str) -> bool:
    suffix = os.path.splitext(path)[1].lower()
    if os.path.isdir(path) or (path and not suffix and not os.path.lexists(path)):
        return True
    if suffix not in (".bin", ".npy"):
        raise ValueError(
            f"the output {path!r} must end in .bin or .npy, or be a folder (a new one may end in /)"
        )
    return False


def _inputs(files: corpus.Files, output: str, is_folder: bool) -> list[corpus.Part]:
    """List the corpus, less the shards that an earlier run wrote into one of its folders."""
    parts = corpus.find(files)
    target = os.path.realpath(output)

    def is_output(path: str) -> bool:
        folder, name = os.path.split(path)
        if is_folder:
            return _shards.owns(name) and os.path.realpath(folder) == target
        return name.lower().endswith((".bin", ".npy")) and os.path.realpath(path) == target

    if not is_folder and any(is_output(part.path) for part in parts):
        raise ValueError(f"the output {output!r} is also the input: put it somewhere else")
    if not (parts := [part for part in parts if not is_output(part.path)]):
        raise ValueError("no corpus is given: name at least one file")
    if corpus.total_size(parts) == 0:
        raise corpus.Skipped().empty_corpus()
    return parts


def _dtype(dtype: Any, vocab_size: int) -> str:
    narrowest = "uint16" if vocab_size <= 1 << 16 else "uint32"
    name = narrowest if dtype is None else getattr(dtype, "__name__", str(dtype))  # NumPy's too
    if name not in ("uint16", "uint32"):
        raise ValueError(f'dtype must be "uint16" or "uint32", not {dtype!r}')
    if name < narrowest:
        raise ValueError(
            f'{name} is too narrow for ids up to {vocab_size - 1:,}: pass dtype="{narrowest}"'
        )
    return name
