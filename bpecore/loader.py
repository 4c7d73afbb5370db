"""Opening a tokenizer from a file, a folder, bytes, the Hugging Face Hub or one of OpenAI's names.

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
    import errno
    import hashlib
    import re
    import types
    from collections import abc

    from . import formats
    from .formats import gguf_container, openai, tiktoken
    from .storage import hub
    from .tokenizer import internal

    _Pattern = str | abc.Sequence[str] | types.EllipsisType | None
    _Names = abc.Mapping[str, int] | abc.Iterable[str] | None
else:
    import_on_use(globals(), "collections.abc", "errno", "hashlib", "re", "types", ".storage.hub")
    import_on_use(globals(), ".formats", ".formats.gguf_container", ".formats.openai")
    import_on_use(globals(), ".formats.tiktoken", ".tokenizer.internal")

__all__ = ["from_hub", "load"]

_HUB, _OPENAI = "hf://", "tiktoken://"
_HUB_NAMES = (*model_files.USUAL_NAMES, model_files.VOCAB_TXT)
_HUB_ADDRESS = (
    r"(?P<repo>[^/@]+(?:/[^/@]+)?)(?:@(?P<revision>refs/pr/\d+|[^/]+))?(?:/(?P<path>.*))?"
)
_FILE_ENDINGS = (".model", ".json", ".tiktoken", ".gguf", ".txt", ".bpe")
_TEXT_BYTES = b"\t\r\n" + bytes(range(32, 256))


class MainFile:
    """The file that holds a tokenizer's vocabulary, and the way to the files beside it."""

    def __init__(self, source: str) -> None:
        self.whole_folder = model_files.is_folder(source)  # so its side files count in full
        self.path = model_files.find_in(source) if self.whole_folder else source
        self.shown = model_files.shown(self.path)
        self._folder, self.name = os.path.dirname(self.path), os.path.basename(self.shown)

    def beside(self, name: str) -> bytes | None:
        return model_files.read_if_there(self._folder, name)

    def names_in(self, subfolder: str) -> list[str]:
        return model_files.names_in(os.path.join(self._folder, subfolder))


class _HubFile(MainFile):
    """The first of `candidates` that a repository has. `path` is its copy in the cache."""

    def __init__(self, repository: hub.Repository, candidates: abc.Sequence[str]) -> None:
        for main in candidates:
            if path := repository.fetch(main):
                break
        else:
            raise FileNotFoundError(
                f"{repository.id} has no {' or '.join(candidates)}: name the tokenizer's file, as "
                f"in {_HUB}{repository.id}/NAME"
            )
        self._repository, self.whole_folder = repository, True
        self.path, self.shown = path, f"{repository.id}/{main}"
        self.name = main.rpartition("/")[2]
        self._folder = main.removesuffix(self.name)

    def beside(self, name: str) -> bytes | None:
        found = self._repository.fetch(self._folder + name)
        return None if found is None else model_files.read(found)

    def names_in(self, subfolder: str) -> list[str]:
        return self._repository.names_in(self._folder + subfolder)


def find(source: str) -> MainFile:
    """Find the main file of a path, or of hf://OWNER/NAME[@REVISION][/FILE or /FOLDER]."""
    if not source.startswith(_HUB):
        return MainFile(source)
    address = re.fullmatch(_HUB_ADDRESS, source.removeprefix(_HUB))
    if address is None:
        raise ValueError(f"{source!r} names no repository: write {_HUB}OWNER/NAME")
    path = address["path"] or ""
    if "." in path.rpartition("/")[2]:
        candidates = [path]
    else:
        candidates = [f"{path.rstrip('/')}/{name}".lstrip("/") for name in _HUB_NAMES]
    return _HubFile(hub.Repository(address["repo"], address["revision"], None), candidates)


def load(
    source: str | os.PathLike[str] | bytes,
    *,
    pattern: str | abc.Sequence[str] | types.EllipsisType | None = ...,
    special_tokens: abc.Mapping[str, int] | abc.Iterable[str] | None = None,
    sha256: str | None = None,
) -> Tokenizer:
    """Open a tokenizer in any supported format, which is told by content.

    `source` is a file, a folder that holds one, or a file's bytes. A folder's side files, such as
    tokenizer_config.json, count too. Two kinds of name download a tokenizer: "hf://owner/name" from
    the Hugging Face Hub, and "tiktoken://gpt-4o", with one of OpenAI's models or encodings.

    `pattern` (a name, a regex, a list of regexes, or None for no splitting) is for rank files,
    which hold none; it replaces any other byte-level model's own.
    `special_tokens` adds names at the given ids, or after the last id. `sha256` is the digest that
    the file must have.

    >>> load("cl100k_base.tiktoken").encode("hello world")
    [15339, 1917]
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return _open(_checked(bytes(source), sha256), None, pattern, special_tokens)
    path = os.fsdecode(source)
    if path.startswith(_OPENAI):
        return _open_encoding(path, pattern, special_tokens, sha256)
    try:
        return _open_file(find(path), pattern, special_tokens, sha256)
    except FileNotFoundError as error:
        if error.filename == path and (hint := _download_hint(path)):
            raise FileNotFoundError(errno.ENOENT, f"{error.strerror} ({hint})", path) from None
        raise


def _download_hint(path: str) -> str | None:
    """Say how to download a tokenizer, if a path that does not exist looks like its name."""
    if _encoding_name(path):
        return f"for OpenAI's tokenizer, write {_OPENAI}{path}"
    is_like_a_name = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", path)
    if is_like_a_name and not path.endswith(_FILE_ENDINGS):
        return f"for a repository on the Hugging Face Hub, write {_HUB}{path}"
    return None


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
    candidates = _HUB_NAMES if filename is None else (filename,)
    main = _HubFile(hub.Repository(repo_id, revision, token), candidates)
    return _open_file(main, pattern, special_tokens, sha256)


def _open_file(
    main: MainFile, pattern: _Pattern, special_tokens: _Names, sha256: str | None
) -> Tokenizer:
    try:
        return _open(_read(main.path, sha256), main, pattern, special_tokens)
    except ModelError as error:
        raise ModelError(f"{main.shown}: {error}") from None


def _open_encoding(
    source: str, pattern: _Pattern, special_tokens: _Names, sha256: str | None
) -> Tokenizer:
    name = _encoding_name(source.removeprefix(_OPENAI))
    if name is None:
        raise ValueError(
            f"{source} names none of OpenAI's models: use one such as gpt-4o, or one of the "
            f"encodings {', '.join(openai.ENCODINGS)}"
        )
    if sha256 is not None:
        _check_digest(openai.ENCODINGS[name].sha256, sha256)
    request = formats.Request(pattern=pattern, special_tokens=special_tokens)
    model = formats.complete(tiktoken.read_encoding(name, request), request, is_native=False)
    return Tokenizer(model.to_bytes())


def _encoding_name(name: str) -> str | None:
    try:
        return name if name in openai.ENCODINGS else openai.encoding_name_for_model(name)
    except KeyError:
        return None


def _read(path: str, sha256: str | None) -> bytes:
    """Read a main file, or the head of a GGUF file. Only its digest needs the weights."""
    with model_files.open_file(path) as file:
        if not (file.seekable() and file.peek().startswith(model_files.GGUF_MAGIC)):
            return _checked(model_files.read_whole(file), sha256)
        if sha256 is not None:
            _check_digest(hashlib.file_digest(file, "sha256").hexdigest(), sha256)
            file.seek(0)
        return gguf_container.read_head(file)


def _checked(data: bytes, sha256: str | None) -> bytes:
    if not data.startswith(model_files.GGUF_MAGIC):
        model_files.check_size(len(data))
    if sha256 is not None:
        _check_digest(hashlib.sha256(data).hexdigest(), sha256)
    return data


def _open(
    data: bytes, main: MainFile | None, pattern: _Pattern, special_tokens: _Names
) -> Tokenizer:
    """Open the content of a main file, or bytes that come from no file."""
    is_gguf = data.startswith(model_files.GGUF_MAGIC)  # llama.cpp reads no side files
    whole_folder = main is not None and main.whole_folder and not is_gguf
    native = Tokenizer(data) if _is_protobuf(data) else None
    if native is not None and not whole_folder and pattern is ... and special_tokens is None:
        return native
    request = formats.Request(pattern=pattern, special_tokens=special_tokens)
    if main is not None:
        request = request._replace(
            name=main.name, beside=main.beside, names_in=main.names_in, whole_folder=whole_folder
        )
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
