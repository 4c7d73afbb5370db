"""Reading rank files, by path or by URL, through the cache that tiktoken itself uses."""

from __future__ import annotations

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from .._util import import_on_use
from ..errors import ModelError
from ..formats import tiktoken as rank_files
from ..formats.reading import Request, plain_text
from ..storage.atomic import write_atomically

if TYPE_CHECKING:
    from http import client
    from urllib import request
else:
    import_on_use(globals(), "http.client", "urllib.request")

_CACHE_VARIABLES = ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR")
_TIMEOUT = 60  # seconds in which no byte arrives


def check_hash(data: bytes, expected_hash: str) -> bool:
    """Tell whether `data` has this SHA-256."""
    return hashlib.sha256(data).hexdigest() == expected_hash


def read_file(blobpath: str) -> bytes:
    """Return the content of a local file, or of an HTTP or HTTPS URL."""
    if "://" not in blobpath:
        return Path(blobpath).read_bytes()
    if not blobpath.startswith(("http://", "https://")):
        raise ValueError(f"bpecore.tiktoken reads only paths and HTTP: download {blobpath} first")
    try:
        with request.urlopen(blobpath, timeout=_TIMEOUT) as response:
            return bytes(response.read())
    except (OSError, client.HTTPException) as error:
        raise OSError(f"cannot download {blobpath}: {error}") from None


def read_file_cached(blobpath: str | os.PathLike[str], expected_hash: str | None = None) -> bytes:
    """Do the same, but keep a download in the cache. `expected_hash` is the content's SHA-256."""
    blobpath = os.fspath(blobpath)
    chosen = next((os.environ[name] for name in _CACHE_VARIABLES if name in os.environ), None)
    folder = os.path.join(tempfile.gettempdir(), "data-gym-cache") if chosen is None else chosen
    if not folder or "://" not in blobpath:
        return _checked(read_file(blobpath), blobpath, expected_hash)
    cached = Path(folder, hashlib.sha1(blobpath.encode(), usedforsecurity=False).hexdigest())
    with suppress(OSError, ValueError):  # a copy that is missing or damaged is downloaded
        return _checked(cached.read_bytes(), blobpath, expected_hash)
    try:
        data = _checked(read_file(blobpath), blobpath, expected_hash)
    except OSError as error:
        raise OSError(f"{error}. To work offline, put that file at {cached}") from None
    try:
        os.makedirs(folder, exist_ok=True)
        write_atomically(cached, data)
    except OSError:
        if chosen is not None:  # the default folder is shared, and may be another user's
            raise
    return data


def _checked(data: bytes, source: str, expected_hash: str | None) -> bytes:
    if expected_hash and not check_hash(data, expected_hash):
        raise ValueError(f"{source} does not have the SHA-256 {expected_hash}: download it again")
    return data


def load_tiktoken_bpe(
    tiktoken_bpe_file: str | os.PathLike[str], expected_hash: str | None = None
) -> dict[bytes, int]:
    """Return a rank file's ranks, by token."""
    data = read_file_cached(tiktoken_bpe_file, expected_hash)
    bare = Request("", lambda name: None, False, pattern=None, special_tokens={})
    try:
        tokens = rank_files.read(plain_text(data), bare).tokens
    except ModelError as error:
        raise ModelError(f"{os.fspath(tiktoken_bpe_file)}: {error}") from None
    return {token: rank for rank, token in enumerate(tokens) if token}


def __getattr__(name: str) -> NoReturn:
    if name in ("data_gym_to_mergeable_bpe_ranks", "dump_tiktoken_bpe"):
        raise ImportError(  # `from ... import` would hide an AttributeError's message
            f"{__name__} does not offer {name}: convert files with bpecore.load and export"
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
