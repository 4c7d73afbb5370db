"""Finding and reading the files of a tokenizer. `import bpecore` runs this module."""

from __future__ import annotations

import io
import os

from .._util import import_on_use
from ..errors import ModelError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import stores
else:
    import_on_use(globals(), ".stores")  # a local file is read without it

MAX_FILE_SIZE = 256 << 20
GGUF_MAGIC = b"GGUF"
WORK_SUFFIX = ".bpecore-work"  # of the hidden folder in which an output is prepared
# The files that may be a folder's tokenizer, best first.
USUAL_NAMES = ("tokenizer.json", "tekken.json", "tokenizer.model", "vocab.json", "encoder.json")
VOCAB_TXT = "vocab.txt"  # the last resort, since other tokenizers list their tokens in one too


def _url(path: str) -> str | None:
    return stores.location(path) if "://" in path else None


def shown(path: str) -> str:
    return stores.redacted(path) if _url(path) else path


def is_folder(path: str) -> bool:
    return stores.store_of(url).is_folder(url) if (url := _url(path)) else os.path.isdir(path)


def is_file(path: str) -> bool:
    return stores.store_of(url).is_file(url) if (url := _url(path)) else os.path.isfile(path)


def open_file(path: str) -> io.BufferedReader:
    return stores.store_of(url).open(url) if (url := _url(path)) else open(path, "rb")


def names_in(folder: str) -> list[str]:
    if not is_folder(folder):
        return []
    return sorted(stores.store_of(url).names(url) if (url := _url(folder)) else os.listdir(folder))


def find_in(folder: str) -> str:
    """Return the path of a folder's main file."""
    listed = names_in(folder)
    for name in USUAL_NAMES:
        if name not in listed and (work := f".{name}{WORK_SUFFIX}") in listed:
            raise ModelError(
                f"{shown(folder)}: an export of {name} has not ended, and the other files may be "
                f"a mix of old and new: run it again. The old files are in {work}/old"
            )
    names = [name for name in listed if is_file(os.path.join(folder, name))]
    endings = (".model", ".tiktoken", *USUAL_NAMES)
    found = [name for name in USUAL_NAMES if name in names][:1] or [
        name for name in names if name.endswith(endings) or ".model.v" in name
    ]
    found = found or [name for name in names if name.endswith(".gguf")]
    found = found or [name for name in names if name == VOCAB_TXT]
    if not found:
        raise ModelError(
            f"{shown(folder)}: this folder holds no {', '.join(USUAL_NAMES)}, *.model, "
            "*.tiktoken, *.gguf or vocab.txt; name the tokenizer's file"
        )
    if len(found) > 1:
        raise ModelError(
            f"{shown(folder)}: name one of this folder's tokenizers: {', '.join(found)}"
        )
    return os.path.join(folder, found[0])


def read(path: str) -> bytes:
    with open_file(path) as file:
        return read_whole(file)


def read_whole(file: io.BufferedReader) -> bytes:
    size = file.seek(0, os.SEEK_END) if file.seekable() else 0
    if size:
        file.seek(0)
    check_size(size)
    data = file.read(size or MAX_FILE_SIZE + 1)  # a pipe has no size, and may never end
    check_size(len(data))
    return data


def read_if_there(folder: str, name: str) -> bytes | None:
    """Read a file that a folder need not have. A link to nothing is an error, not an absence."""
    path = os.path.join(folder, name)
    is_broken_link = os.path.islink(path) and not os.path.exists(path)
    return read(path) if is_file(path) or is_broken_link else None


def check_size(size: int) -> None:
    if size > MAX_FILE_SIZE:
        raise ModelError(f"a tokenizer file may have at most {MAX_FILE_SIZE >> 20} MiB")
