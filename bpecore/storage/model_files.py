"""Finding and reading the files of a tokenizer. `import bpecore` runs this module."""

from __future__ import annotations

import io
import os

from ..errors import ModelError

MAX_FILE_SIZE = 256 << 20
GGUF_MAGIC = b"GGUF"
# The files that may be a folder's tokenizer, best first.
USUAL_NAMES = ("tokenizer.json", "tekken.json", "tokenizer.model", "vocab.json", "encoder.json")


def find_in(folder: str) -> str:
    """Return the path of a folder's main file."""
    names = sorted(n for n in os.listdir(folder) if os.path.isfile(os.path.join(folder, n)))
    endings = (".model", ".tiktoken", *USUAL_NAMES)
    found = [name for name in USUAL_NAMES if name in names][:1] or [
        name for name in names if name.endswith(endings) or ".model.v" in name
    ]
    found = found or [name for name in names if name.endswith(".gguf")]
    if not found:
        raise ModelError(
            f"{folder}: this folder holds no {', '.join(USUAL_NAMES)}, *.model, *.tiktoken or "
            "*.gguf; name the tokenizer's file"
        )
    if len(found) > 1:
        raise ModelError(f"{folder}: name one of this folder's tokenizers: {', '.join(found)}")
    return os.path.join(folder, found[0])


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return read_whole(file)


def read_whole(file: io.BufferedReader) -> bytes:
    size = os.fstat(file.fileno()).st_size
    check_size(size)
    data = file.read(size or MAX_FILE_SIZE + 1)  # a pipe has no size, and may never end
    check_size(len(data))
    return data


def read_if_there(folder: str, name: str) -> bytes | None:
    """Read a file that a folder need not have. A link to nothing is an error, not an absence."""
    path = os.path.join(folder, name)
    is_broken_link = os.path.islink(path) and not os.path.exists(path)
    return read(path) if os.path.isfile(path) or is_broken_link else None


def check_size(size: int) -> None:
    if size > MAX_FILE_SIZE:
        raise ModelError(f"a tokenizer file may have at most {MAX_FILE_SIZE >> 20} MiB")
