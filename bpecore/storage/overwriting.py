"""The check that keeps a command from destroying a file.

An output may not be one of the inputs, also not through a link or a standard stream. An existing
file is replaced only if it is empty, or of the kind that is being written.
"""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

from .model_files import GGUF_MAGIC
from .stores import is_url, location, redacted, store_of

_HEAD_SIZE = 4096
_NPY_HEADER_SIZE = 128

# How each kind of file that bpecore writes begins. Bare ids have no mark: see `_is_token_file`.
_STARTS = {
    ".model file": rb"\xc0\x0c|\n.{1,2}\n.*[\x15\x18]",  # bpecore's first field, or a first piece
    "GGUF vocabulary": rb"GGUF.{4}\0{8}",  # after the version comes the number of tensors
    "rank file": rb"[A-Za-z0-9+/=]+ \d+\r?\n[A-Za-z0-9+/=]+ \d+\r?\n",
    "minbpe model": rb"minbpe v",
    "tokenizer.json": rb'(\xef\xbb\xbf)?\s*\{.*"(added_tokens|model|version)"',
    "vocab.json": rb'\s*\{\s*"([^"\\]|\\.)*"\s*:\s*\d+\s*,',
    "merges.txt": rb"#version|(\S+ \S+\r?\n){8}",
    ".vocab listing": rb"[^\t\n]+\t-?[\d.]+\r?\n|<\S+>\r?\n|\[[^\n]*\] 0\r?\n",
    "id map": rb'\{("\d+": \d+(, |\}))*[\d": ,]*\Z',
    "report page": rb"<!doctype html>.*: tokenizer report</title>",
    "report in JSON": rb'\{"model": \{.*\}, "corpus": \{',
    "list of offsets": rb"\0{8}",
    "Megatron index": rb"MMIDIDX\0\0",
}


def check_output(output: str, kind: str, inputs: Iterable[str] = ()) -> None:
    """Raise `ValueError` if writing a file of this kind would destroy what `output` names now.

    `kind` is "token file" or a key of `_STARTS`. `inputs` are paths, or "-" for standard input,
    and are looked at only if the output exists.
    """
    path = location(output)
    if not store_of(path).is_file(path):
        return
    _refuse_inputs(f"the output {redacted(path)!r}", _identity(path), inputs)
    refuse_weights(path)
    head = _head(path)
    if not head:
        return
    if not (_is_token_file(path) if kind == "token file" else re.match(_STARTS[kind], head, re.S)):
        raise ValueError(
            f"{redacted(output)} exists and is not the kind of file being written ({kind}): "
            "name another output, or delete that file first"
        )


def check_standard_output(inputs: Iterable[str]) -> None:
    """Raise `ValueError` if the shell has redirected standard output to one of `inputs`."""
    if identity := _stream_identity(sys.stdout):
        _refuse_inputs("standard output", identity, inputs)


def refuse_weights(path: str) -> None:
    """Raise `ValueError` if `path` is a GGUF file with tensors, which bpecore never writes."""
    head = _head(path) if store_of(path).is_file(path) else b""
    if head.startswith(GGUF_MAGIC) and not re.match(_STARTS["GGUF vocabulary"], head, re.S):
        raise ValueError(
            f"{redacted(path)} holds a model's weights, which would be lost, since bpecore "
            "writes only the tokenizer: name another output"
        )


def check_model_name(path: str | os.PathLike[str]) -> None:
    """Raise `ValueError` if a `.model` file of this name would be taken for another format."""
    name = redacted(location(path))
    if name.lower().endswith((".json", ".gguf", ".tiktoken")):
        raise ValueError(
            f"{name} would be a .model file under another format's name: end the name in .model. "
            "`export` and `bpecore convert` write the other formats"
        )


def _refuse_inputs(output: str, identity: object, inputs: Iterable[str]) -> None:
    for path in inputs:
        if identity == (_stream_identity(sys.stdin) if path == "-" else _identity(path)):
            name = "standard input" if path == "-" else redacted(path)
            raise ValueError(f"{output} is also the input {name}: put it somewhere else")


def is_same_file(path: str, other: str) -> bool:
    return _identity(location(path)) == _identity(location(other))


def _identity(path: str) -> object:
    """Return what is equal for two names of one file, even of one that is yet to be written."""
    if is_url(path):
        return path.rstrip("/")
    if not os.path.exists(path):
        return os.path.realpath(path)
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _stream_identity(stream: IO[Any] | None) -> object:
    """Return the identity of the regular file behind a standard stream, or None."""
    with suppress(OSError, ValueError):  # it is closed, or is not the system's
        if stream and stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return status.st_dev, status.st_ino
    return None


def _head(path: str) -> bytes:
    with store_of(path).open(path) as file:
        return file.read(_HEAD_SIZE)


def _is_token_file(path: str) -> bool:
    """Tell a file whose size fits the count of ids with which the offsets beside it end."""
    store, offsets = store_of(path), f"{path}.offsets"
    if not store.is_file(offsets):
        return False
    with store.open(offsets) as file:
        file.seek(max(store.size(offsets) - 8, 0))
        count = int.from_bytes(file.read(), sys.byteorder)
    header_size = _NPY_HEADER_SIZE if path.lower().endswith(".npy") else 0
    return store.size(path) - header_size in (2 * count, 4 * count)
