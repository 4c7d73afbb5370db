"""GPT-2's pair: vocab.json and merges.txt, first published as encoder.json and vocab.bpe.

The pair implies GPT-2's pattern and does not mark special tokens: they are the tokens that no
merge builds. It is read as the tokenizer.json that it stands for.
"""

from __future__ import annotations

import json
import os
from typing import Any

from ..errors import ModelError
from ..model import Kind, Model
from ..model.alphabet import spell
from ..model.known_patterns import scanner_for
from ..storage.model_files import USUAL_NAMES, read_if_there
from . import huggingface, writing
from .classes import class_of
from .huggingface import folder
from .reading import Request, check_id, decode, plain_text, split_lines
from .side_files import SideFiles

_PAIRS = [("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe")]


def _partner_of(name: str) -> str | None:
    """Name the other file of the pair."""
    for pair in _PAIRS:
        for this, other in (pair, pair[::-1]):
            if name.endswith(this):
                return name.removesuffix(this) + other
    return None


def read(half: dict[str, Any] | bytes, request: Request) -> Model:
    """Read the pair, given its vocabulary or its merges. A pair's side files always count."""
    partner = _partner_of(request.name) or _PAIRS[0][isinstance(half, dict)]
    other = request.beside(partner)
    if other is None:
        raise ModelError(f"this is half of a tokenizer: load it from a folder with its {partner}")
    vocab = half if isinstance(half, dict) else request.json_beside(partner)
    try:
        text = decode(plain_text(other) if isinstance(half, dict) else half)
    except ModelError as error:
        raise ModelError(f"its merges: {error}") from None
    lines = list(filter(None, (line.strip(" \t") for line in split_lines(text))))
    if lines and lines[0].startswith("version https://git-lfs"):
        raise ModelError(f"{partner} is a Git LFS pointer, not the file itself: run `git lfs pull`")
    if lines and lines[0].startswith("#version"):
        del lines[0]
    huggingface.merge_ids(vocab, lines)  # a damaged line must not pass for a special token
    side_files = SideFiles(request)
    family = side_files.config.get("tokenizer_class")
    if family and not class_of(side_files.config).splits_as_gpt2 and request.pattern is ...:
        raise ModelError(f"{family:.60} does not split as GPT-2 does: load its tokenizer.json")
    if any(token.endswith("</w>") for token in vocab) and "Ġ</w>" in vocab:
        raise ModelError("the end-of-word suffix </w> is not supported")
    listed = {token.text for token in side_files.listed}
    unbuilt = _unbuilt(vocab, lines)
    for name in unbuilt:
        if name not in listed and _looks_merged(name, vocab):
            raise ModelError(f"no merge builds the token {name!r:.60}: the merges are truncated")
    content = {
        "model": {"vocab": vocab, "merges": lines},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "added_tokens": [{"id": vocab[name], "content": name, "special": True} for name in unbuilt],
    }
    model = huggingface.read(content)
    return model if request.whole_folder else side_files.configure(side_files.add_listed(model))


def _unbuilt(vocab: dict[str, Any], merges: list[str]) -> list[str]:
    built = "\n".join(merges).replace(" ", "").split("\n")
    rest = vocab.keys() - built - set(spell(bytes(range(256)))) - {""}
    return sorted(rest, key=lambda name: check_id(vocab[name]))


def _is_marker(name: str) -> bool:
    return len(name) > 2 and name[0] + name[-1] in ("<>", "[]")


def _looks_merged(name: str, vocab: dict[str, Any]) -> bool:
    """Tell a token that has lost its merge from a special token."""
    cuts = range(1, min(len(name), 1024))
    return not _is_marker(name) and any(name[:n] in vocab and name[n:] in vocab for n in cuts)


def write(model: Model, path: str, differences: writing.Differences) -> dict[str, bytes]:
    writing.require_plain_bytes(model)
    if scanner_for(model.patterns) != "gpt2":
        raise ModelError('the pair implies the gpt2 pattern, not this model\'s: use "huggingface"')
    for name in USUAL_NAMES[: USUAL_NAMES.index("vocab.json")]:
        if read_if_there(path, name) is not None:
            raise ModelError(
                f"{path} holds a {name}, which would be loaded in place of the pair: choose "
                'another folder, or use "huggingface"'
            )
    names = writing.token_names(model)
    vocab = {name: i for i, name in enumerate(names) if name}
    merges = [f"{names[left]} {names[right]}" for left, right in writing.merge_list(model)]
    for name in _unbuilt(vocab, merges):
        if model.kinds[vocab[name]] == Kind.NORMAL:
            differences.append(
                f"no merge builds the token {name!r:.60}, so it would not be loaded as an ordinary "
                'one: use "huggingface"'
            )
            break
    return {
        os.path.join(path, "vocab.json"): json.dumps(vocab, ensure_ascii=False).encode(),
        os.path.join(path, "merges.txt"): "\n".join(["#version: 0.2", *merges, ""]).encode(),
        **folder.files_beside_pair(model, path, differences),
    }
