"""Opening a tokenizer from a file, a folder, bytes or the Hugging Face Hub.

`import bpecore` runs this module, so it imports next to nothing. A `.model` goes straight to the
core; the other formats are imported when one turns up.
"""

from __future__ import annotations

import os

from .errors import ModelError
from .tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from types import EllipsisType

__all__ = ["from_hub", "load"]

_MAX_FILE_SIZE = 256 << 20
_TEXT_BYTES = b"\t\r\n" + bytes(range(32, 256))
# The files that may be a folder's tokenizer, best first.
_USUAL_NAMES = ("tokenizer.json", "tekken.json", "tokenizer.model", "vocab.json", "encoder.json")


def load(
    source: str | os.PathLike[str] | bytes,
    *,
    pattern: str | EllipsisType | None = ...,
    special_tokens: Mapping[str, int] | Iterable[str] | None = None,
    sha256: str | None = None,
) -> Tokenizer:
    """Open a tokenizer in any supported format, which is told by content.

    `source` is a file, a folder that holds one, or a file's bytes. `pattern` (a name, a regex, or
    None for no splitting) is for rank files, which hold none; it replaces any other byte-level
    model's own. `special_tokens` adds names at the given ids, or after the last id. `sha256` is
    the digest that the file must have.

    >>> load("cl100k_base.tiktoken").encode("hello world")
    [15339, 1917]
    """
    path, folder = None, None
    if not isinstance(source, bytes | bytearray | memoryview):
        path = os.fsdecode(source)
        if os.path.isdir(path):
            folder, path = path, _find_in(path)
    try:
        data = bytes(source) if path is None else _read(path)  # type: ignore[arg-type]
        if len(data) > _MAX_FILE_SIZE:
            raise _too_large()
        if sha256 is not None:
            _check_digest(data, sha256)
        native = _is_protobuf(data)
        if native:
            tokenizer = Tokenizer(data)
            if pattern is ... and special_tokens is None:
                return tokenizer
        from . import formats

        def beside(name: str) -> bytes | None:
            sibling = None if path is None else os.path.join(os.path.dirname(path), name)
            return _read(sibling) if sibling and os.path.isfile(sibling) else None

        request = formats.Request(os.path.basename(path or ""), beside, bool(folder), pattern)
        model = tokenizer._model if native else formats.read(data, request, special_tokens)
        return Tokenizer(formats.adjust(model, pattern, special_tokens).to_bytes())
    except ModelError as error:
        if path is None:
            raise
        raise ModelError(f"{path}: {error}") from None


def from_hub(
    repo_id: str,
    *,
    revision: str | None = None,
    filename: str | None = None,
    token: str | None = None,
    pattern: str | EllipsisType | None = ...,
    special_tokens: Mapping[str, int] | Iterable[str] | None = None,
    sha256: str | None = None,
) -> Tokenizer:
    """Download a repository's tokenizer, or its file `filename`, and `load` it.

    `huggingface_hub` does the download, so its cache, login and offline mode apply.

    >>> from_hub("openai-community/gpt2").encode("hello world")
    [31373, 995]
    """
    from ._util._extras import require
    from .formats.gpt2 import partner_of

    hub = require("huggingface_hub", "hub", "from_hub")
    unreachable = []

    def fetch(name: str) -> str | None:
        try:
            return str(hub.hf_hub_download(repo_id, name, revision=revision, token=token))
        except hub.errors.LocalEntryNotFoundError as error:  # offline, and not in the cache
            unreachable.append(error)
        except hub.errors.EntryNotFoundError:
            pass
        return None

    names = _USUAL_NAMES if filename is None else (filename,)
    for name in names:
        if path := fetch(name):
            break
        # Offline, another of the repository's files may be cached, but it may give other ids.
        if unreachable:
            raise OSError(f"cannot download {name} of {repo_id}: {unreachable[0]}")
    else:
        raise FileNotFoundError(f"{repo_id} has no {' or '.join(names)}: pass filename=")
    if partner := partner_of(name):
        fetch(partner)
        fetch("added_tokens.json")
    if filename is None:
        fetch("tokenizer_config.json")
        if _find_in(os.path.dirname(path)) == path:
            path = os.path.dirname(path)
    return load(path, pattern=pattern, special_tokens=special_tokens, sha256=sha256)


def _find_in(folder: str) -> str:
    names = sorted(n for n in os.listdir(folder) if os.path.isfile(os.path.join(folder, n)))
    endings = (".model", ".tiktoken", *_USUAL_NAMES)
    found = [name for name in _USUAL_NAMES if name in names][:1] or [
        name for name in names if name.endswith(endings) or ".model.v" in name
    ]
    if not found:
        raise ModelError(
            f"{folder}: this folder holds no {', '.join(_USUAL_NAMES)}, *.model or *.tiktoken; "
            "name the tokenizer's file"
        )
    if len(found) > 1:
        raise ModelError(f"{folder}: name one of this folder's tokenizers: {', '.join(found)}")
    return os.path.join(folder, found[0])


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > _MAX_FILE_SIZE:
            raise _too_large()
        return file.read(size or _MAX_FILE_SIZE + 1)  # a pipe has no size, and may never end


def _too_large() -> ModelError:
    return ModelError(f"a tokenizer file may have at most {_MAX_FILE_SIZE >> 20} MB")


def _check_digest(data: bytes, expected: str) -> None:
    import hashlib

    wanted = expected.strip().lower() if isinstance(expected, str) else ""
    if len(wanted) != 64 or wanted.strip("0123456789abcdef"):
        raise ValueError(f"sha256 must be 64 hexadecimal digits, not {expected!r}")
    digest = hashlib.sha256(data).hexdigest()
    if digest != wanted:
        raise ModelError(f"its sha256 is {digest}, not {wanted}: download the file again")


def _is_protobuf(data: bytes) -> bool:
    """Tell a `.model` by its first field's tag, and by bytes that no text has."""
    if not data.startswith((b"\x0a", b"\x12", b"\x1a", b"\xc0\x0c")):  # the first is also a newline
        return False
    return bool(data[:16384].translate(None, _TEXT_BYTES))
