"""Other libraries' tokenizer files, to and from `Model`. Internal: use `load` and `export`.

Each format has a module with `read` and, if it can be exported, `write`. Both are exact: what a
`Model` or the format cannot express raises `ModelError`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib import import_module
from types import EllipsisType

from ..errors import ModelError
from ..model import Model
from ..steps._patterns import resolve
from ._reading import Request, parse_json, plain_text
from ._specials import add_special_tokens

__all__ = ["FORMATS", "Request", "adjust", "export", "read"]

FORMATS = ("huggingface", "tiktoken", "gpt2", "minbpe")
_Specials = Mapping[str, int] | Iterable[str] | None

_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself: run `git lfs pull`",
    b"<": "an HTML or XML page, not a tokenizer: the download failed, or needs the raw file's URL",
    b"\x1f\x8b": "a gzip file: unpack it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard file: unpack it first",
    b"PK\x03\x04": "a zip archive: unpack it first",
    b"GGUF": "a GGUF model: use the tokenizer file of the model that it was made from",
    b"[PAD]": "a WordPiece vocabulary, and bpecore runs only BPE",
}


def read(data: bytes, request: Request, special_tokens: _Specials = None) -> Model:
    """Read any format but `.model`, told by content."""
    data = plain_text(data)
    start = data.lstrip()[:200]
    if not start:
        raise ModelError("the file is empty")
    if start.startswith(b"{"):
        content = parse_json(data)
        if isinstance(content.get("model"), dict):
            from . import huggingface

            return huggingface.read(content, request)
        if isinstance(content.get("config"), dict):
            from . import tekken

            return tekken.read(content)
        if content and all(type(value) is int for value in content.values()):
            from . import gpt2

            return gpt2.read(request, vocab=content)
        raise ModelError("this JSON file is no tokenizer.json, tekken.json or vocab.json")
    if start.startswith(b"minbpe "):
        from . import minbpe

        return minbpe.read(data.lstrip())
    if start.startswith(b"#version") or request.name.endswith("merges.txt"):
        _refuse_other_files(start)
        from . import gpt2

        return gpt2.read(request, merges=data)
    if re.match(rb"[A-Za-z0-9+/=]+[ \t]+\d+\s", start + b"\n"):
        from . import tiktoken

        return tiktoken.read(data, request, own_specials=isinstance(special_tokens, Mapping))
    _refuse_other_files(start)
    raise ModelError(
        f"this is not a tokenizer in a known format (it starts with {start[:24]!r}): expected a "
        ".model, a rank file, tokenizer.json, tekken.json, or vocab.json with merges.txt"
    )


def _refuse_other_files(start: bytes) -> None:
    if start.startswith(b"<unk>"):
        raise ModelError("this is a .vocab listing: load the .model that was written beside it")
    for magic, what in _OTHER_FILES.items():
        if start.startswith(magic):
            raise ModelError(f"this is {what}")


def adjust(model: Model, pattern: str | EllipsisType | None, special_tokens: _Specials) -> Model:
    """Apply the options of `load`."""
    if pattern is not ...:
        if model.mode != "byte":
            raise ModelError("a codepoint model takes no pattern: leave the option out")
        model = replace(model, patterns=resolve(pattern))
    return model if special_tokens is None else add_special_tokens(model, special_tokens)


def export(model: Model, path: str | os.PathLike[str], format: str) -> None:
    """Write `model` in another library's format. A refusal writes nothing."""
    from .._util._atomic import atomic_file

    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: use {', '.join(FORMATS)}")
    path = os.fspath(path)
    try:
        files: dict[str, bytes] = import_module(f"{__name__}.{format}").write(model, path)
    except ModelError as error:
        raise ModelError(f"cannot export as {format}: {error}") from None
    new_folder = path not in files and not os.path.isdir(path)
    if new_folder:
        os.makedirs(path)
    try:
        with ExitStack() as stack:  # no file takes its name until all are written
            for name, data in files.items():
                file = stack.enter_context(atomic_file(name))
                file.write(data)
                file.flush()
    except BaseException:
        if new_folder:
            with suppress(OSError):
                os.rmdir(path)
        raise
