"""The vocabulary files that came before tokenizer.json. Each is read as the one it stands for.

GPT-2's pair is vocab.json and merges.txt, first published as encoder.json and vocab.bpe. It implies
GPT-2's pattern, and its special tokens are those that no merge builds.

BERT's vocab.txt has a WordPiece token on each line, in the order of their ids. It implies BERT's
steps, with the options of the tokenizer_config.json beside it, as in `transformers.AutoTokenizer`.
"""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from .._util import import_on_use
from ..errors import ModelError
from ..model import Kind, Model
from ..model.alphabet import spell
from ..model.configuration import plain_tokens
from ..model.known_patterns import scanner_for
from ..storage.model_files import USUAL_NAMES, read_if_there
from . import huggingface
from .huggingface import classes
from .huggingface.classes import BERT, TokenizerClass, class_of
from .reading import Request, check_id, decode, plain_text, split_lines
from .side_files import MODEL_CONFIG, SideFiles

if TYPE_CHECKING:
    from . import writing
    from .huggingface import folder
else:  # reading needs neither
    import_on_use(globals(), ".writing", ".huggingface.folder")

# ---- GPT-2's pair ----

_PAIRS = [("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe")]


def _partner_of(name: str) -> str | None:
    """Name the other file of the pair."""
    for pair in _PAIRS:
        for this, other in (pair, pair[::-1]):
            if name.endswith(this):
                return name.removesuffix(this) + other
    return None


def read_pair(half: dict[str, Any] | bytes, request: Request) -> Model:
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
    splits_as_gpt2 = class_of(side_files.config).steps == classes.GPT2_STEPS
    if family and not splits_as_gpt2 and request.pattern is ...:
        raise ModelError(f"{family:.60} does not split as GPT-2 does: load its tokenizer.json")
    if any(token.endswith("</w>") for token in vocab) and "Ġ</w>" in vocab:
        raise ModelError(
            "the end-of-word suffix </w> is not supported in a pair: load its tokenizer.json"
        )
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


# ---- BERT's vocab.txt ----

# What Hugging Face takes off the end of a line. `str.rstrip` would also take U+001C to U+001F.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def read_vocab_txt(data: bytes, request: Request) -> Model:
    """Read a vocab.txt. Its side files always count."""
    text = decode(data).rstrip(_WHITESPACE)
    lines = text.split("\n" if "\n" in text else "\r")
    vocab = {line.rstrip(_WHITESPACE): i for i, line in enumerate(lines)}  # the last of two wins
    side_files = SideFiles(request)
    config = side_files.config
    kind = _class_of(config, request)
    if not config.get("tokenizer_class"):  # then only the tokens can tell whether case matters
        config = {"do_lower_case": not any(map(_has_capitals, vocab))} | config
    roles = {role: plain_tokens(config.get(role)) or name for role, name in kind.tokens.items()}
    content = {
        "added_tokens": [
            {"id": vocab[name], "content": name, "special": True}
            | {"lstrip": role == "mask_token" and kind.mask_takes_space}
            for role, name in roles.items()
            if isinstance(name, str) and name in vocab
        ],
        "normalizer": classes.bert_normalizer(config),
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": _post_processor(kind, roles, vocab),
        "decoder": {"type": "WordPiece", "prefix": classes.BERT_PREFIX, "cleanup": True},
        "model": {
            "type": "WordPiece",
            "vocab": vocab,
            "unk_token": roles["unk_token"],
            "continuing_subword_prefix": classes.BERT_PREFIX,
            "max_input_chars_per_word": classes.BERT_LONGEST_WORD,
        },
    }
    model = huggingface.read(content)
    return model if request.whole_folder else side_files.configure(side_files.add_listed(model))


def _class_of(config: dict[str, Any], request: Request) -> TokenizerClass:
    """Other families have a vocab.txt too, and split text their own way."""
    family = config.get("tokenizer_class") or request.json_beside(MODEL_CONFIG).get("model_type")
    if not family:
        return BERT
    if class_of(config).steps != classes.BERT_STEPS:
        raise ModelError(
            f"this vocabulary belongs to {family!r:.60}, which is not known to split text as BERT "
            "does: load its tokenizer.json"
        )
    return class_of(config)


def _has_capitals(token: str) -> bool:
    is_marker = token.startswith(("[", "<"))
    return not is_marker and token.isascii() and token != token.lower()


def _post_processor(
    kind: TokenizerClass, roles: dict[str, Any], vocab: dict[str, int]
) -> dict[str, Any] | None:
    cls, sep = roles["cls_token"], roles["sep_token"]
    if not all(isinstance(name, str) and name in vocab for name in (cls, sep)):
        return None
    markers = {"cls": [cls, vocab[cls]], "sep": [sep, vocab[sep]]}
    if kind is BERT:
        return {"type": "BertProcessing", **markers}
    return {"type": "RobertaProcessing", **markers, "trim_offsets": True, "add_prefix_space": False}
