"""Opening a tokenizer from a file, a folder, bytes or the Hugging Face Hub.

`import bpecore` runs this module, so it imports next to nothing. A `.model` goes straight to the
core; the other formats are imported when one turns up.
"""

from __future__ import annotations

import os

from ._util import import_on_use
from .errors import ModelError
from .storage import model_files
from .tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    import hashlib
    import types
    from collections import abc

    from . import formats
    from .storage import hub
    from .tokenizer import internal
else:
    import_on_use(globals(), "collections.abc", "hashlib", "types", ".storage.hub", ".formats")
    import_on_use(globals(), ".tokenizer.internal")

__all__ = ["from_hub", "load"]

_TEXT_BYTES = b"\t\r\n" + bytes(range(32, 256))


def load(
    source: str | os.PathLike[str] | bytes,
    *,
    pattern: str | abc.Sequence[str] | types.EllipsisType | None = ...,
    special_tokens: abc.Mapping[str, int] | abc.Iterable[str] | None = None,
    sha256: str | None = None,
) -> Tokenizer:
    """Open a tokenizer in any supported format, which is told by content.

    `source` is a file, a folder that holds one, or a file's bytes. A folder's side files, such as
    tokenizer_config.json, count too. `pattern` (a name, a regex, a list of regexes, or None for
    no splitting) is for rank files, which hold none; it replaces any other byte-level model's own.
    `special_tokens` adds names at the given ids, or after the last id. `sha256` is the digest that
    the file must have.

    >>> load("cl100k_base.tiktoken").encode("hello world")
    [15339, 1917]
    """
    if isinstance(source, bytes | bytearray | memoryview):
        data = _checked(bytes(source), sha256)
        return _open(data, "", lambda name: None, False, pattern, special_tokens)
    path = os.fsdecode(source)
    whole_folder = os.path.isdir(path)
    if whole_folder:
        path = model_files.find_in(path)
    folder, name = os.path.split(path)

    def beside(name: str) -> bytes | None:
        return model_files.read_if_there(folder, name)

    try:
        return _open(_read(path, sha256), name, beside, whole_folder, pattern, special_tokens)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def from_hub(
    repo_id: str,
    *,
    revision: str | None = None,
    filename: str | None = None,
    token: str | None = None,
    pattern: str | abc.Sequence[str] | types.EllipsisType | None = ...,
    special_tokens: abc.Mapping[str, int] | abc.Iterable[str] | None = None,
    sha256: str | None = None,
) -> Tokenizer:
    """Download a repository's tokenizer, or its file `filename`, with the side files beside it.

    `huggingface_hub` does the download, so its cache, login and offline mode apply. The result is
    the same from any state of the cache, or else an `OSError`. The other options are `load`'s.

    >>> from_hub("openai-community/gpt2").encode("hello world")
    [31373, 995]
    """
    repository = hub.Repository(repo_id, revision, token)
    names = model_files.USUAL_NAMES if filename is None else (filename,)
    for main in names:
        if path := repository.fetch(main):
            break
    else:
        raise FileNotFoundError(f"{repo_id} has no {' or '.join(names)}: pass filename=")
    folder, slash, name = main.rpartition("/")

    def beside(name: str) -> bytes | None:
        found = repository.fetch(folder + slash + name)
        return None if found is None else model_files.read(found)

    try:
        return _open(_read(path, sha256), name, beside, True, pattern, special_tokens)
    except ModelError as error:
        raise ModelError(f"{repo_id}/{main}: {error}") from None


def _read(path: str, sha256: str | None) -> bytes:
    """Read a main file, or the head of a GGUF file. Only its digest needs the weights."""
    with open(path, "rb") as file:
        if not (file.seekable() and file.peek().startswith(model_files.GGUF_MAGIC)):
            return _checked(model_files.read_whole(file), sha256)
        if sha256 is not None:
            _check_digest(hashlib.file_digest(file, "sha256").hexdigest(), sha256)
            file.seek(0)
        return formats.gguf.read_head(file)


def _checked(data: bytes, sha256: str | None) -> bytes:
    if not data.startswith(model_files.GGUF_MAGIC):
        model_files.check_size(len(data))
    if sha256 is not None:
        _check_digest(hashlib.sha256(data).hexdigest(), sha256)
    return data


def _open(
    data: bytes,
    name: str,
    beside: abc.Callable[[str], bytes | None],
    whole_folder: bool,
    pattern: str | abc.Sequence[str] | types.EllipsisType | None,
    special_tokens: abc.Mapping[str, int] | abc.Iterable[str] | None,
) -> Tokenizer:
    """Open a main file's content. The arguments after `data` are those of `formats.Request`."""
    if data.startswith(model_files.GGUF_MAGIC):
        whole_folder = False  # llama.cpp reads no side files
    native = Tokenizer(data) if _is_protobuf(data) else None
    if native is not None and not whole_folder and pattern is ... and special_tokens is None:
        return native
    request = formats.Request(name, beside, whole_folder, pattern, special_tokens)
    model = formats.read(data, request) if native is None else internal.model_of(native)
    completed = formats.complete(model, request, is_native=native is not None)
    return native if native is not None and completed is model else Tokenizer(completed.to_bytes())


def _check_digest(digest: str, expected: str) -> None:
    wanted = expected.strip().lower() if isinstance(expected, str) else ""
    if len(wanted) != 64 or wanted.strip("0123456789abcdef"):
        raise ValueError(f"sha256 must be 64 hexadecimal digits, not {expected!r}")
    if digest != wanted:
        raise ModelError(f"its sha256 is {digest}, not {wanted}: download the file again")


def _is_protobuf(data: bytes) -> bool:
    """Tell a `.model` by its first field's tag, and by bytes that no text has."""
    if not data.startswith((b"\x0a", b"\x12", b"\x1a", b"\xc0\x0c")):  # the first is also a newline
        return False
    return bool(data[:16384].translate(None, _TEXT_BYTES))
