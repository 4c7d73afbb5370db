"""Other libraries' tokenizer files, to and from `Model`. Internal: use `load` and `export`.

Each format has a `read` and, if it can be exported, `write`. Both are exact: what a
`Model` or the format cannot express raises `ModelError`.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._util import import_on_use
from .._util.warning import warn
from ..errors import ModelError
from ..model import Model
from ..model.configuration import with_plain_class
from ..model.tokens import add_special_tokens
from ..storage.model_files import GGUF_MAGIC
from .reading import Request, field, plain_text

if TYPE_CHECKING:
    from ..steps import pattern_names
    from ..storage import atomic, publishing
    from . import gguf_reader, gguf_writer, huggingface, minbpe, side_files, tiktoken, vocab_files
    from .huggingface import folder
else:  # opening a file imports only its own format
    import_on_use(globals(), "..steps.pattern_names", "..storage.atomic", "..storage.publishing")
    import_on_use(globals(), ".gguf_reader", ".gguf_writer", ".huggingface", ".minbpe")
    import_on_use(globals(), ".side_files", ".tiktoken", ".vocab_files", ".huggingface.folder")

# Each has a `write`, as `writing` describes it.
_WRITERS: dict[str, Any] = {
    "gguf": gguf_writer,
    "huggingface": folder,
    "minbpe": minbpe,
    "gpt2": vocab_files,
    "tiktoken": tiktoken,
}
FORMATS = tuple(_WRITERS)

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
    try:
        return _read(plain_text(data), request)
    except ValueError as error:  # a bad pattern or token in the file is the file's fault
        raise ModelError(str(error)) from None


def _read(data: bytes, request: Request) -> Model:
    start = data.lstrip()[:200]
    if not start:
        raise ModelError("the file is empty")
    if data.startswith(GGUF_MAGIC):
        return gguf_reader.read(data, request)
    if start.startswith(b"{"):
        return _read_json(huggingface.parse(data), request)
    if start.startswith(b"minbpe "):
        return minbpe.read(data.lstrip())
    other = next((what for magic, what in _OTHER_FILES.items() if start.startswith(magic)), None)
    name = "" if other else request.name  # a failed download keeps the name that it was given
    if start.startswith(b"#version") or name.endswith("merges.txt"):
        return vocab_files.read_pair(data, request)
    if re.match(rb"[A-Za-z0-9+/=]+[ \t]+\d+\s", start + b"\n"):
        return tiktoken.read(data, request)
    has_berts_tokens = start.startswith(b"[PAD]") or re.search(
        rb"(?:\A|[\r\n])\[UNK\] *[\r\n]", data
    )
    if has_berts_tokens or name.endswith("vocab.txt"):
        return vocab_files.read_vocab_txt(data, request)
    if other:
        raise ModelError(f"this is {other}")
    raise ModelError(
        f"this is not a tokenizer in a known format (it starts with {start[:24]!r}): expected a "
        ".model, a rank file, tokenizer.json, tekken.json, GGUF, vocab.txt, or vocab.json with "
        "merges.txt"
    )


def _read_json(content: dict[str, Any], request: Request) -> Model:
    if isinstance(content.get("model"), dict):
        model, roles = huggingface.read(content), field(content, "role_to_token", dict, {})
        return side_files.with_roles(model, roles) if roles else model
    if isinstance(content.get("config"), dict):
        return tiktoken.read_tekken(content, request)
    if content and all(type(value) is int for value in content.values()):
        return vocab_files.read_pair(content, request)
    raise ModelError("this JSON file is no tokenizer.json, tekken.json or vocab.json")


def complete(model: Model, request: Request, *, is_native: bool) -> Model:
    """Apply the folder's side files, if they count, and the options of `load`.

    `is_native` says that the model came from a `.model`, and not from `read`.
    """
    beside = side_files.SideFiles(request) if request.whole_folder else None
    own_patterns = tuple(model.patterns)
    if request.pattern is not ...:
        if model.mode != "byte":
            raise ModelError("a codepoint model takes no pattern: leave the option out")
        is_rank_file = not is_native and model.merges is None
        resolve = pattern_names.resolve_as_tiktoken if is_rank_file else pattern_names.resolve
        model = replace(model, patterns=resolve(request.pattern))
    if beside:
        model = beside.add_listed(model)
    if request.special_tokens is not None:  # the configuration may name one of these
        model = add_special_tokens(model, request.special_tokens)
    if beside:
        model = beside.configure(model)
    elif request.name == "tokenizer.json":
        model = side_files.SideFiles(request).for_chat(model)
    if not is_native and model.is_from_tokenizer_json() and huggingface.looks_up_byte_tokens(model):
        raise ModelError(
            "ignore_merges with byte_fallback is not supported with this pre-tokenizer, since "
            "Hugging Face would take the word <0x41> for the byte token, and decode it as A: set "
            '"ignore_merges" to false'
        )
    return model if tuple(model.patterns) == own_patterns else with_plain_class(model)


def export(model: Model, path: str | os.PathLike[str], format: str, *, exact: bool) -> None:
    """Write `model` in another library's format. A refusal writes nothing."""
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: use {', '.join(FORMATS)}")
    path = os.fspath(path)
    publishing.recover(path)  # first, since a writer reads the files that a folder holds
    differences: list[str] = []
    try:
        files = _WRITERS[format].write(model, path, differences)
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
