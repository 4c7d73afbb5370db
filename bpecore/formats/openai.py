"""OpenAI's published encodings: what each consists of, which model uses which, and their files.

The files come through the cache that tiktoken itself uses. `bpecore.tiktoken` offers the tables
and the functions here under tiktoken's names.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from .._util import import_on_use
from ..storage import model_files

if TYPE_CHECKING:
    import tempfile
    from http import client
    from urllib import request

    from ..storage import atomic
else:  # opening a rank file needs only the digests
    import_on_use(globals(), "tempfile", "http.client", "urllib.request", "..storage.atomic")

SITE = "https://openaipublic.blob.core.windows.net/"
_CACHE_VARIABLES = ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR")
_TIMEOUT = 60  # seconds in which no byte arrives


class Published(NamedTuple):
    file: str  # under `SITE`
    sha256: str
    pattern: str  # by name
    special_tokens: Callable[[], dict[str, int]]


def numbered(first_id: int, names: str | list[str]) -> dict[str, int]:
    """Give special tokens such as `<|endoftext|>` their ids in turn. A string is split."""
    listed = names.split() if isinstance(names, str) else names
    return {f"<|{name}|>": i for i, name in enumerate(listed, first_id)}


def _harmony() -> dict[str, int]:
    chat = numbered(199998, "startoftext") | numbered(200002, "return constrain")
    chat |= numbered(200005, "channel start end message") | numbered(200012, "call")
    reserved = {f"<|reserved_{i}|>": i for i in range(200000, 201088) if i not in chat.values()}
    return _O200K.special_tokens() | chat | reserved


_FIM = "fim_prefix fim_middle fim_suffix"
_GPT2 = Published(
    "gpt-2/encodings/main/encoder.json",
    "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    "gpt2",
    lambda: numbered(50256, "endoftext"),
)
_P50K = _GPT2._replace(
    file="encodings/p50k_base.tiktoken",
    sha256="94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
)
_O200K = Published(
    "encodings/o200k_base.tiktoken",
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "o200k",
    lambda: numbered(199999, "endoftext") | numbered(200018, "endofprompt"),
)
# A file that is loaded by its path is the first encoding that has its digest.
ENCODINGS = {
    "gpt2": _GPT2,
    "r50k_base": _GPT2._replace(
        file="encodings/r50k_base.tiktoken",
        sha256="306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    ),
    "p50k_base": _P50K,
    "p50k_edit": _P50K._replace(
        special_tokens=lambda: _P50K.special_tokens() | numbered(50281, _FIM)
    ),
    "cl100k_base": Published(
        "encodings/cl100k_base.tiktoken",
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        "cl100k",
        lambda: numbered(100257, f"endoftext {_FIM}") | numbered(100276, "endofprompt"),
    ),
    "o200k_base": _O200K,
    "o200k_harmony": _O200K._replace(special_tokens=_harmony),
}


# ---- Which encoding each model uses ----


def _by_model(**models: str) -> dict[str, str]:
    return {name: encoding for encoding, names in models.items() for name in names.split()}


MODEL_TO_ENCODING = _by_model(
    o200k_base="gpt-5 gpt-4.1 gpt-4o o1 o3 o4-mini",
    cl100k_base="""
        gpt-4 gpt-3.5 gpt-3.5-turbo gpt-35-turbo babbage-002 davinci-002
        text-embedding-3-large text-embedding-3-small text-embedding-ada-002
    """,
    p50k_base="""
        text-davinci-002 text-davinci-003 cushman-codex davinci-codex
        code-cushman-001 code-cushman-002 code-davinci-001 code-davinci-002
    """,
    p50k_edit="code-davinci-edit-001 text-davinci-edit-001",
    r50k_base="""
        ada text-ada-001 text-similarity-ada-001 text-search-ada-doc-001
        babbage text-babbage-001 text-similarity-babbage-001 text-search-babbage-doc-001
        curie text-curie-001 text-similarity-curie-001 text-search-curie-doc-001
        davinci text-davinci-001 text-similarity-davinci-001 text-search-davinci-doc-001
        code-search-ada-code-001 code-search-babbage-code-001
    """,
    gpt2="gpt-2 gpt2",
)
# For dated and fine-tuned versions. The first that fits counts, so "ft:gpt-4o" precedes "ft:gpt-4".
MODEL_PREFIX_TO_ENCODING = _by_model(
    o200k_harmony="gpt-oss-",
    o200k_base="gpt-5 gpt-4.5- gpt-4.1- gpt-4o- chatgpt-4o- o1- o3- o4-mini- ft:gpt-4o",
    cl100k_base="""
        gpt-4- gpt-3.5-turbo- gpt-35-turbo- ft:gpt-4 ft:gpt-3.5-turbo ft:babbage-002 ft:davinci-002
    """,
)


def encoding_name_for_model(model_name: str) -> str:
    """Return the name of a model's encoding. An unknown model is a `KeyError`."""
    if model_name in MODEL_TO_ENCODING:
        return MODEL_TO_ENCODING[model_name]
    for prefix, name in MODEL_PREFIX_TO_ENCODING.items():
        if model_name.startswith(prefix):
            return name
    raise KeyError(f"the model {model_name} is unknown: name its encoding with get_encoding")


# ---- Files, by path or by URL ----


def check_hash(data: bytes, expected_hash: str) -> bool:
    """Tell whether `data` has this SHA-256."""
    return hashlib.sha256(data).hexdigest() == expected_hash


def read_file(blobpath: str) -> bytes:
    """Return the content of a local file, or of an HTTP or HTTPS URL."""
    if "://" not in blobpath:
        return model_files.read(blobpath)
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
    cached = os.path.join(
        folder, hashlib.sha1(blobpath.encode(), usedforsecurity=False).hexdigest()
    )
    with suppress(OSError, ValueError):  # a copy that is missing or damaged is downloaded
        return _checked(model_files.read(cached), blobpath, expected_hash)
    try:
        data = _checked(read_file(blobpath), blobpath, expected_hash)
    except OSError as error:
        raise OSError(f"{error}. To work offline, put that file at {cached}") from None
    try:
        os.makedirs(folder, exist_ok=True)
        atomic.write_atomically(cached, data)
    except OSError:
        if chosen is not None:  # the default folder is shared, and may be another user's
            raise
    return data


def _checked(data: bytes, source: str, expected_hash: str | None) -> bytes:
    if expected_hash and not check_hash(data, expected_hash):
        raise ValueError(f"{source} does not have the SHA-256 {expected_hash}: download it again")
    return data
