"""`shards.json`, which says what shards make a dataset and what each must hold."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from .jobs import Job
from .writer import Tally

INDEX = "shards.json"
_WIDTHS = {"uint16": 2, "uint32": 4}


class Entry(NamedTuple):
    file: str
    tokens: int
    documents: int  # those that end in this shard
    unfinished: bool  # one more document goes on in the next shard
    adler32: list[int] | None = None  # of the ids and of the offsets; release 0.1.0 wrote none


class Index(NamedTuple):
    width: int
    megatron: bool
    shards: list[Entry]


def index_bytes(job: Job, model: str, total: Tally, shards: list[Entry]) -> bytes:
    content: dict[str, Any] = {"dtype": job.dtype, "model_sha256": model}
    if job.megatron:
        content["index"] = "megatron"
    content |= {"tokens": total.tokens, "documents": total.documents}
    content["shards"] = [entry._asdict() for entry in shards]
    return _dump(content)


def parse_index(data: bytes) -> Index | None:
    """Return the index, or None if bpecore did not write this or it is damaged."""
    try:
        content = json.loads(data)
        shards = [_entry(shard) for shard in content["shards"]]
        if not isinstance(content["model_sha256"], str):
            return None
        if sum(shard.tokens for shard in shards) != content["tokens"]:
            return None
        if sum(shard.documents for shard in shards) != content["documents"]:
            return None
        return Index(_WIDTHS[content["dtype"]], content.get("index") == "megatron", shards)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def with_files_renamed(data: bytes, rename: Callable[[str], str]) -> bytes:
    content = json.loads(data)
    for shard in content["shards"]:
        shard["file"] = rename(shard["file"])
    return _dump(content)


def _entry(shard: dict[str, Any]) -> Entry:
    if not isinstance(shard["file"], str):
        raise TypeError("a shard's name must be a string")
    return Entry(**{name: shard[name] for name in Entry._fields if name in shard})


def _dump(content: dict[str, Any]) -> bytes:
    return f"{json.dumps(content, indent=1)}\n".encode()
