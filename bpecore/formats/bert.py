"""BERT's vocab.txt: a WordPiece token on each line, in the order of their ids.

The file holds no steps. They are BERT's, with the options of the tokenizer_config.json beside it,
as in `transformers.AutoTokenizer`. The whole is read as the tokenizer.json that it stands for.
"""

from __future__ import annotations

from typing import Any

from ..errors import ModelError
from ..model import Model
from ..model.configuration import plain_tokens
from . import huggingface
from .classes import BERT, TokenizerClass, bert_normalizer, class_of
from .reading import Request, decode
from .side_files import MODEL_CONFIG, SideFiles

_PREFIX = "##"
_LONGEST_WORD = 100
# What Hugging Face takes off the end of a line. `str.rstrip` would also take U+001C to U+001F.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def read(data: bytes, request: Request) -> Model:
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
        "normalizer": bert_normalizer(config),
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": _post_processor(kind, roles, vocab),
        "decoder": {"type": "WordPiece", "prefix": _PREFIX, "cleanup": True},
        "model": {
            "type": "WordPiece",
            "vocab": vocab,
            "unk_token": roles["unk_token"],
            "continuing_subword_prefix": _PREFIX,
            "max_input_chars_per_word": _LONGEST_WORD,
        },
    }
    model = huggingface.read(content)
    return model if request.whole_folder else side_files.configure(side_files.add_listed(model))


def _class_of(config: dict[str, Any], request: Request) -> TokenizerClass:
    """Other families have a vocab.txt too, and split text their own way."""
    family = config.get("tokenizer_class") or request.json_beside(MODEL_CONFIG).get("model_type")
    if not family:
        return BERT
    if not class_of(config).splits_as_bert:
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
