"""Writing the folder that `transformers.AutoTokenizer` opens.

The folder may hold a tokenizer already, with a language model around it. Keys that the model does
not set stay, and so does each file that is still true. A file that would now contradict
tokenizer.json is written again, since other programs read those instead.
"""

from __future__ import annotations

import json
import os
from dataclasses import replace
from functools import partial
from typing import Any

from ..._util.warning import warn
from ...errors import ModelError
from ...model import Added, Kind, Model, Prefix, configuration
from ...model.draft import Draft, ids_of_kind, text_of
from ...storage.model_files import read_if_there
from ..reading import Request, decode, plain_text, split_lines, template_text
from ..side_files import ADDED_TOKENS, CHAT_TEMPLATE, CONFIG, SPECIAL_TOKENS_MAP, SideFiles
from . import writer

_SENTENCEPIECE = "tokenizer.model"
_ROLES = ("bos_token", "eos_token", "unk_token", "pad_token")
_Json = dict[str, Any]


def write(model: Model, path: str) -> dict[str, bytes]:
    folder = Request("tokenizer.json", partial(read_if_there, path), whole_folder=True)
    config = _configuration(model, folder, path)
    content = writer.tokenizer_json(_as_its_class_sees_it(model, config))
    content |= _post_processing(model, config)
    _warn_of_extra_spaces(model, config, content)
    config["added_tokens_decoder"] = {
        str(token["id"]): {key: token[key] for key in sorted(token) if key != "id"}
        for token in content["added_tokens"]
    }
    files = {
        "tokenizer.json": json.dumps(content, ensure_ascii=False).encode(),
        **_side_files(folder, config, content),
        **_pair(folder, content),
        **_sentencepiece(folder, model),
    }
    if folder.beside("tekken.json") is not None:
        _warn_of_old_file("tekken.json")
    return {os.path.join(path, name): data for name, data in files.items()}


def _configuration(model: Model, folder: Request, path: str) -> _Json:
    """Lay the model's keys over the folder's, and those over what the vocabulary implies."""
    draft, old = Draft(model), SideFiles(folder).config
    config: _Json = {}
    if "tokenizer_class" not in model.config:
        config["clean_up_tokenization_spaces"] = False
        config |= _said_for_llama_cpp(model)
    # What transformers configured for a tokenizer.json names every token that has a role.
    if "tokenizer_class" not in model.config or model.merges is None:
        for key in _ROLES:
            i = configuration.role_id(model, key)
            # To name any other token would make it an added one.
            if i is not None and (draft.flags(i) is not None or model.merges is None):
                config[key] = text_of(model, i)
    lost = {
        key: token["content"]
        for key, token in configuration.named_tokens(old)
        if key not in model.config and draft.find(token["content"]) is None
    }
    for key, text in lost.items():
        warn(f"the folder's {key} names {text!r:.60}, which this tokenizer lacks: it is left out")
    config |= {key: value for key, value in old.items() if key not in lost}
    config |= model.config
    # A class builds its own steps, so only the one that came with this model may stay.
    name = configuration.named_class(folder.json_beside(CONFIG))
    if name and "tokenizer_class" not in model.config:
        warn(
            f"the folder's tokenizer_class {name} becomes {configuration.PLAIN_CLASS}, which "
            "follows tokenizer.json. To keep it, load the folder and not a file in it"
        )
    if not model.config.get("tokenizer_class") or not _has_its_code(config, path):
        config["tokenizer_class"] = configuration.PLAIN_CLASS
        config.pop("auto_map", None)
    return config


def _said_for_llama_cpp(model: Model) -> _Json:
    """llama.cpp adds BOS and a `▁` to a SentencePiece model's text, unless these keys say no."""
    keys: _Json = {}
    if _is_sentencepiece(model):
        if "post_processor" not in model.export_settings:
            keys["add_bos_token"] = False
        if not model.prefix and not model.option("add_dummy_prefix"):
            keys["add_prefix_space"] = False
    return keys


def _has_its_code(config: _Json, path: str) -> bool:
    """Tell whether the folder holds the repository's own tokenizer code, if it needs any."""
    classes = config.get("auto_map")
    if isinstance(classes, dict):
        classes = classes.get("AutoTokenizer")
    names = [name for name in classes if name] if isinstance(classes, list) else []
    modules = [os.path.join(path, f"{str(name).partition('.')[0]}.py") for name in names]
    return all(map(os.path.isfile, modules))


def _as_its_class_sees_it(model: Model, config: _Json) -> Model:
    """A class ignores the step that finds user-defined symbols, so they become added tokens."""
    if configuration.named_class(config) is None:
        return model
    symbols = dict.fromkeys(ids_of_kind(model.kinds, Kind.USER_DEFINED), Added(0))
    return replace(model, added={**symbols, **model.added})


def _post_processing(model: Model, config: _Json) -> _Json:
    """Write back what the model was read with, or else add BOS and EOS as `config` asks."""
    steps = {
        key: model.export_settings.get(key) for key in ("truncation", "padding", "post_processor")
    }
    if steps["post_processor"] is not None:
        return steps
    draft, ids = Draft(model), {}

    def marker(side: str, type_id: int) -> list[_Json]:
        text = configuration.plain_tokens(config.get(f"{side}_token"))
        if not config.get(f"add_{side}_token") or not text:
            return []
        ids[text] = {"id": text, "ids": [draft.find(text)], "tokens": [text]}
        return [{"SpecialToken": {"id": text, "type_id": type_id}}]

    def framed(sequence: str, type_id: int) -> list[_Json]:
        text = {"Sequence": {"id": sequence, "type_id": type_id}}
        return [*marker("bos", type_id), text, *marker("eos", type_id)]

    template = {"single": framed("A", 0), "pair": framed("A", 0) + framed("B", 1)}
    if ids:
        steps["post_processor"] = {"type": "TemplateProcessing", **template, "special_tokens": ids}
    return steps


def _warn_of_extra_spaces(model: Model, config: _Json, content: _Json) -> None:
    """SentencePiece puts one `▁` before a text; those who serve it, one after each added token."""
    if model.mode != "codepoint" or model.prefix != Prefix.SPEC:
        return
    roles = {configuration.plain_tokens(config.get(key)) for key in _ROLES}
    has_chat_tokens = any(token["content"] not in roles for token in content["added_tokens"])
    if model.option("add_dummy_prefix") and (has_chat_tokens or config.get("chat_template")):
        warn(
            "transformers and llama.cpp can put an extra ▁ after each special token, which this "
            "model does not, so a chat gets other ids there. To train on the ids that are served, "
            "either encode with bpecore.load(the exported folder), or use a model that adds no ▁: "
            "train it with add_dummy_prefix=False, or call with_config(add_prefix_space=False)"
        )


def _side_files(folder: Request, config: _Json, content: _Json) -> dict[str, bytes]:
    """Write the configuration, and bring the older files that repeat parts of it up to date."""
    files = {}
    old_config = folder.json_beside(CONFIG)
    if (old_template := folder.beside(CHAT_TEMPLATE)) is not None:
        template = config["chat_template"]
        if not isinstance(template, str):
            raise ModelError(
                f"the folder's {CHAT_TEMPLATE} would overrule chat_template: remove it"
            )
        if template != template_text(old_template):
            files[CHAT_TEMPLATE] = template.encode()
        if "chat_template" not in old_config:
            config = {key: value for key, value in config.items() if key != "chat_template"}
    documents = {CONFIG: _updated(old_config, config)}
    if old_map := folder.json_beside(SPECIAL_TOKENS_MAP):
        named = {key: value for key, value in config.items() if key in _ROLES or key in old_map}
        documents[SPECIAL_TOKENS_MAP] = _updated(old_map, {k: v for k, v in named.items() if v})
    if folder.beside(ADDED_TOKENS) is not None:
        old_ids, vocab = folder.json_beside(ADDED_TOKENS), content["model"]["vocab"]
        ids = {token["content"]: token["id"] for token in content["added_tokens"]}
        documents[ADDED_TOKENS] = {t: i for t, i in ids.items() if t in old_ids or t not in vocab}
    for name, document in documents.items():
        if document != folder.json_beside(name):
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
            files[name] = text.encode(errors="backslashreplace")  # which is JSON's escape too
    return files


def _updated(old: _Json, new: _Json) -> _Json:
    """Return `new` in the order of `old`, and with its spelling of the tokens that stay."""
    merged = {key: new[key] for key in [*old, *new] if key in new}
    for key in filter(configuration.names_tokens, old.keys() & new.keys()):
        if configuration.plain_tokens(old[key]) == configuration.plain_tokens(new[key]):
            merged[key] = old[key]
    return merged


def _pair(folder: Request, content: _Json) -> dict[str, bytes]:
    """Bring vocab.json and merges.txt up to date, if the folder has them."""
    old_merges = folder.beside("merges.txt")
    if old_merges is None or folder.beside("vocab.json") is None:
        return {}
    files = {}
    vocab = content["model"]["vocab"]
    every_id = vocab | {token["content"]: token["id"] for token in content["added_tokens"]}
    old_vocab = folder.json_beside("vocab.json")
    ordinary = vocab.keys() - {token["content"] for token in content["added_tokens"]}
    if not (old_vocab.items() <= every_id.items() and ordinary <= old_vocab.keys()):
        files["vocab.json"] = json.dumps(vocab, ensure_ascii=False).encode()
    merges = [" ".join(pair) for pair in content["model"]["merges"]]
    old_lines = split_lines(decode(plain_text(old_merges)))
    if merges != [line for line in old_lines if line and not line.startswith("#version")]:
        files["merges.txt"] = "\n".join(["#version: 0.2", *merges, ""]).encode()
    return files


def _sentencepiece(folder: Request, model: Model) -> dict[str, bytes]:
    """Write the file from which llama.cpp's converter takes the scores."""
    old = folder.beside(_SENTENCEPIECE)
    if not _is_sentencepiece(model):
        if old is not None:
            _warn_of_old_file(_SENTENCEPIECE)
        return {}
    if old is not None and model.merges is not None and _only_adds_to(old, model):
        return {}  # its scores are the original ones, where ours come from the merges
    plain = Model(
        mode="codepoint",
        tokens=model.tokens,
        kinds=model.kinds,
        scores=model.scores,
        trainer_spec=model.trainer_spec,
        normalizer_spec=model.normalizer_spec,
        denormalizer_spec=model.denormalizer_spec,
        unknown_fields=model.unknown_fields,
        unknown_piece_fields=model.unknown_piece_fields,
    )
    return {_SENTENCEPIECE: plain.to_bytes()}


def _is_sentencepiece(model: Model) -> bool:
    """Tell a model that sentencepiece can run, such as Llama 2 from either of its files."""
    if model.mode != "codepoint" or Kind.UNKNOWN not in model.kinds:
        return False
    has_other_steps = model.patterns or model.normalizers or model.whole_words
    return model.merges is None or (model.option("byte_fallback") and not has_other_steps)


def _only_adds_to(data: bytes, model: Model) -> bool:
    try:
        old = Model.from_bytes(data).tokens
    except ValueError:
        return False
    return model.tokens[: len(old)] == old and Kind.NORMAL not in model.kinds[len(old) :]


def _warn_of_old_file(name: str) -> None:
    warn(f"the folder's {name} stays as it was: a program that reads it will not see any change")
