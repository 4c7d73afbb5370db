"""Other libraries' tokenizer files, to and from `Model`. Internal: use `load` and `export`.

Each format has a module with `read` and, if it can be exported, `write`. Both are exact: what a
`Model` or the format cannot express raises `ModelError`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from .._util import import_on_use
from .._util.warning import warn
from ..errors import ModelError
from ..model import Model
from ..model.configuration import with_plain_class
from ..model.tokens import add_special_tokens
from ..steps.pattern_names import resolve, resolve_as_tiktoken
from ..storage.model_files import GGUF_MAGIC
from .huggingface.steps import looks_up_byte_tokens
from .reading import Request, field, plain_text
from .side_files import SideFiles, with_roles

if TYPE_CHECKING:
    from ..storage import atomic, publishing
    from . import gguf, huggingface, minbpe, tiktoken, vocab_files
    from .huggingface import folder
else:
    import_on_use(globals(), "..storage.atomic", "..storage.publishing")
    import_on_use(globals(), ".gguf", ".huggingface", ".minbpe", ".tiktoken")
    import_on_use(globals(), ".vocab_files", ".huggingface.folder")


class _File(NamedTuple):
    """A file as the formats see it."""

    data: bytes  # as UTF-8, with no byte order mark
    start: bytes  # what follows any leading whitespace
    json: dict[str, Any]  # empty unless the file is a JSON object
    request: Request


class _Format(NamedTuple):
    sniff: Callable[[_File], object]
    read: Callable[[_File], Model]
    write: Callable[[Model, str, list[str]], dict[str, bytes]] | None = None  # see `writing`


def _is_half_of_a_pair(file: _File) -> bool:
    if file.json:
        return all(type(value) is int for value in file.json.values())
    is_named_so = file.request.name.endswith("merges.txt")
    return file.start.startswith(b"#version") or (is_named_so and not _other_file(file.start))


def _is_vocab_txt(file: _File) -> bool:
    if file.start.startswith(b"[PAD]") or re.search(rb"(?:\A|[\r\n])\[UNK\] *[\r\n]", file.data):
        return True
    return file.request.name.endswith("vocab.txt") and not _other_file(file.start)


def _read_tokenizer_json(file: _File) -> Model:
    roles = field(file.json, "role_to_token", dict, {})
    try:
        return with_roles(huggingface.read(file.json), roles)
    except ValueError as error:
        raise ModelError(str(error)) from None


# A file has the first format that knows it. Each module is imported when it is first needed.
_FORMATS = {
    "gguf": _Format(
        sniff=lambda file: file.data.startswith(GGUF_MAGIC),
        read=lambda file: gguf.read(file.data, file.request),
        write=lambda *arguments: gguf.write(*arguments),
    ),
    "huggingface": _Format(
        sniff=lambda file: isinstance(file.json.get("model"), dict),
        read=_read_tokenizer_json,
        write=lambda *arguments: folder.write(*arguments),
    ),
    "tekken": _Format(
        sniff=lambda file: isinstance(file.json.get("config"), dict),
        read=lambda file: tiktoken.read_tekken(file.json, file.request),
    ),
    "minbpe": _Format(
        sniff=lambda file: file.start.startswith(b"minbpe "),
        read=lambda file: minbpe.read(file.data.lstrip()),
        write=lambda *arguments: minbpe.write(*arguments),
    ),
    "gpt2": _Format(
        sniff=_is_half_of_a_pair,
        read=lambda file: vocab_files.read_pair(file.json or file.data, file.request),
        write=lambda *arguments: vocab_files.write_pair(*arguments),
    ),
    "tiktoken": _Format(
        sniff=lambda file: re.match(rb"[A-Za-z0-9+/=]+[ \t]+\d+\s", file.start + b"\n"),
        read=lambda file: tiktoken.read(file.data, file.request),
        write=lambda *arguments: tiktoken.write(*arguments),
    ),
    "bert": _Format(
        sniff=_is_vocab_txt, read=lambda file: vocab_files.read_vocab_txt(file.data, file.request)
    ),
}
FORMATS = tuple(name for name, format in _FORMATS.items() if format.write)

_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself: run `git lfs pull`",
    b"<unk>": "a .vocab listing: load the .model that was written beside it",
    b"<": "an HTML or XML page, not a tokenizer: the download failed, or needs the raw file's URL",
    b"\x1f\x8b": "a gzip file: unpack it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard file: unpack it first",
    b"PK\x03\x04": "a zip archive: unpack it first",
}


def read(data: bytes, request: Request) -> Model:
    """Read a main file of any format but `.model`, told by content."""
    data = plain_text(data)
    start = data.lstrip()[:200]
    if not start:
        raise ModelError("the file is empty")
    is_json = start.startswith(b"{")
    file = _File(data, start, huggingface.parse(data) if is_json else {}, request)
    for format in _FORMATS.values():
        if format.sniff(file):
            return format.read(file)
    if is_json:
        raise ModelError("this JSON file is no tokenizer.json, tekken.json or vocab.json")
    if what := _other_file(start):
        raise ModelError(f"this is {what}")
    raise ModelError(
        f"this is not a tokenizer in a known format (it starts with {start[:24]!r}): expected a "
        ".model, a rank file, tokenizer.json, tekken.json, GGUF, vocab.txt, or vocab.json with "
        "merges.txt"
    )


def _other_file(start: bytes) -> str | None:
    return next((what for magic, what in _OTHER_FILES.items() if start.startswith(magic)), None)


def complete(model: Model, request: Request, *, is_native: bool) -> Model:
    """Apply the folder's side files, if they count, and the options of `load`.

    `is_native` says that the model came from a `.model`, and not from `read`.
    """
    side_files = SideFiles(request) if request.whole_folder else None
    own_patterns = tuple(model.patterns)
    if request.pattern is not ...:
        if model.mode != "byte":
            raise ModelError("a codepoint model takes no pattern: leave the option out")
        is_rank_file = not is_native and model.merges is None
        patterns = (resolve_as_tiktoken if is_rank_file else resolve)(request.pattern)
        model = replace(model, patterns=patterns)
    if side_files:
        model = side_files.add_listed(model)
    if request.special_tokens is not None:  # the configuration may name one of these
        model = add_special_tokens(model, request.special_tokens)
    if side_files:
        model = side_files.configure(model)
    elif request.name == "tokenizer.json":
        model = SideFiles(request).for_chat(model)
    if not is_native and looks_up_byte_tokens(model):
        raise ModelError(
            "ignore_merges with byte_fallback is not supported with this pre-tokenizer, since "
            "Hugging Face would take the word <0x41> for the byte token, and decode it as A: set "
            '"ignore_merges" to false'
        )
    return model if tuple(model.patterns) == own_patterns else with_plain_class(model)


def export(model: Model, path: str | os.PathLike[str], format: str, *, exact: bool) -> None:
    """Write `model` in another library's format. A refusal writes nothing."""
    write = _FORMATS[format].write if format in FORMATS else None
    if write is None:
        raise ValueError(f"unknown format {format!r}: use {', '.join(FORMATS)}")
    path = os.fspath(path)
    publishing.recover(path)  # first, since a writer reads the files that a folder holds
    differences: list[str] = []
    try:
        files = write(model, path, differences)
    except ModelError as error:
        raise ModelError(f"cannot export as {format}: {error}") from None
    if exact and differences:
        raise ModelError(
            f"cannot export as {format} exactly: {'. Also, '.join(differences)}. To write it "
            "anyway, pass exact=False (--inexact)"
        )
    for difference in differences:
        warn(difference)
    if list(files) == [path]:
        atomic.write_atomically(path, files[path])
    else:
        publishing.write_files(files)
