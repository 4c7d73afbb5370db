"""Writing the folder that `transformers.AutoTokenizer` opens.

The folder may hold a tokenizer already, with a language model around it. Keys that the model does
not set stay, and so does each file that is still true. A file that would now contradict
tokenizer.json is written again, since other programs read those instead.
"""

from __future__ import annotations

import json
import os
import re
from functools import partial
from typing import Any

from ..._util.warning import warn
from ...errors import ModelError
from ...model import Kind, Model, Prefix, configuration
from ...model.configuration import DEFAULT_TEMPLATE, USUAL_ROLES
from ...model.tokens import Draft, text_of
from ...storage.model_files import read_if_there
from ..reading import Request, by_id, decode, plain_text, split_lines, template_text
from ..side_files import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    CONFIG,
    MODEL_CONFIG,
    MORE_TEMPLATES,
    SPECIAL_TOKENS_MAP,
    SideFiles,
)
from ..writing import (
    Differences,
    extra_spaces,
    is_for_chat,
    token_names,
)
from . import classes
from .classes import builds_steps_of, class_of
from .reader import read
from .writer import tokenizer_json

_Json = dict[str, Any]
_Files = dict[str, bytes]

_SENTENCEPIECE = "tokenizer.model"
_LANGUAGE_MODEL_FILES = (MODEL_CONFIG, "generation_config.json")
# The keys of a language model's configuration that hold ids, besides those like `eos_token_id`
_ID_LISTS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids")


def write(model: Model, path: str, differences: Differences) -> _Files:
    folder = _opened(path)
    content = tokenizer_json(model, differences)
    config = _configuration(model, folder, content)
    config |= _class_keys(model, config, folder, differences)
    content |= _post_processing(model, config)
    if model.mode == "codepoint" and is_for_chat(model, config, _added_ids(content)):
        if model.option("add_dummy_prefix") and model.prefix == Prefix.SPEC:
            differences.append(extra_spaces("transformers"))
        if model.option("remove_extra_whitespaces"):
            differences.append(
                "transformers also removes the spaces beside each special or added token, so a "
                "chat gets other ids there: train with remove_extra_whitespaces=False"
            )
    if folder.beside("tekken.json") is not None:
        differences.append(_old_file("tekken.json"))
    files = {
        "tokenizer.json": json.dumps(content, ensure_ascii=False).encode(),
        **_side_files(model, folder, config, content, differences),
        **_pair(folder, content),
        **_vocab_txt(folder, model, content),
        **_sentencepiece(folder, model, differences),
    }
    return {os.path.join(path, name): data for name, data in files.items()}


def files_beside_pair(model: Model, path: str, differences: Differences) -> _Files:
    """Return the side files for vocab.json and merges.txt, which cannot name special tokens."""
    folder, content = _opened(path), tokenizer_json(model, differences)
    config = _configuration(model, folder, content)
    if class_of(config).steps != classes.GPT2_STEPS:
        config["tokenizer_class"] = "GPT2Tokenizer"
    config = dict.fromkeys(class_of(config).tokens) | config | {"add_prefix_space": False}
    files = _side_files(model, folder, config, content, differences)
    return {os.path.join(path, name): data for name, data in files.items()}


def _opened(path: str) -> Request:
    return Request("tokenizer.json", partial(read_if_there, path), whole_folder=True)


def _added_ids(content: _Json) -> set[int]:
    return {token["id"] for token in content["added_tokens"]}


def _old_file(name: str) -> str:
    return (
        f"the folder's {name} cannot be written again, and a program that reads it gets the old "
        "tokenizer: remove it, or export to a new folder"
    )


# ---- The configuration ----


def _configuration(model: Model, folder: Request, content: _Json) -> _Json:
    """Lay the model's keys over the folder's, and those over what the vocabulary implies."""
    draft, old = Draft(model), SideFiles(folder).config
    added_ids = _added_ids(content)
    config: _Json = {"clean_up_tokenization_spaces": False}
    # What transformers configured for a tokenizer.json names every token that has a role.
    if "tokenizer_class" not in model.config or not model.is_from_tokenizer_json():
        for key in USUAL_ROLES:
            i = configuration.role_id(model, key)
            if i is not None and i in added_ids:  # to name another would make it an added one
                config[key] = text_of(model, i)
    # llama.cpp's converter adds BOS and a `▁` to a SentencePiece model's text, unless told not to.
    if "tokenizer_class" not in model.config and _runs_in_sentencepiece(model):
        if "post_processor" not in model.export_settings:
            config["add_bos_token"] = False
        if not model.prefix and not model.option("add_dummy_prefix"):
            config["add_prefix_space"] = False
    for key, token in configuration.named_tokens(dict(old)):
        if key in old and key not in model.config and draft.find(token["content"]) not in added_ids:
            del old[key]
            warn(
                f"the folder's {key} names {token['content']!r:.60}, which this tokenizer lacks "
                "as a special token: it is left out"
            )
    if "tokenizer_class" not in model.config:  # the folder's class is that of another tokenizer
        old.pop("tokenizer_class", None)
        old.pop("auto_map", None)
    config |= old | dict(model.config)
    if isinstance(config.get("extra_special_tokens"), list):  # transformers 4 fails on a list here
        more = config.pop("extra_special_tokens")
        listed = config.get("additional_special_tokens") or []
        config["additional_special_tokens"] = [*listed, *(t for t in more if t not in listed)]
    return config


def _class_keys(model: Model, config: _Json, folder: Request, differences: Differences) -> _Json:
    """Choose the class. All but the plain one build their own steps, whatever the file says."""
    keys: _Json = {}
    if model.mode == "byte" and (model.prefix or config.get("add_prefix_space")):
        keys["add_prefix_space"] = bool(model.prefix)  # it overrules the pre-tokenizer's setting
    if code := _own_code(config, folder):
        differences.append(
            f"the folder's {code} builds the tokenizer in its own way, so its ids are unknown. To "
            "have tokenizer.json used, export "
            f'tok.with_config(tokenizer_class="{configuration.PLAIN_CLASS}")'
        )
        return keys
    config.pop("auto_map", None)
    forced = classes.FORCED.get(str(folder.json_beside(MODEL_CONFIG).get("model_type")))
    if forced and not builds_steps_of(model, {"tokenizer_class": forced}):
        differences.append(
            f"for the model_type in the folder's {MODEL_CONFIG}, transformers builds the steps of "
            f"{forced}, which are not this model's: export to a new folder"
        )
    kind = class_of(config)
    if builds_steps_of(model, config):  # the class would add the tokens that it implies
        return {role: None for role in kind.tokens if role not in config} | keys
    # Unless told otherwise, transformers 4 returns token_type_ids, which only BERT's kin take.
    types = ["token_type_ids"] if model.algorithm == "wordpiece" else []
    defaults: _Json = {"model_input_names": ["input_ids", *types, "attention_mask"]}
    if kind.pads_left:
        defaults["padding_side"] = "left"
    keys |= {key: value for key, value in defaults.items() if key not in config}
    return keys | {"tokenizer_class": configuration.PLAIN_CLASS}


def _own_code(config: _Json, folder: Request) -> str | None:
    """Name the file with the repository's own tokenizer class, if the folder has it."""
    classes = config.get("auto_map")
    if isinstance(classes, dict):
        classes = classes.get("AutoTokenizer")
    if not isinstance(classes, list) or not configuration.named_class(config):
        return None
    files = [f"{str(name).partition('.')[0]}.py" for name in classes if name]
    return next((file for file in files if folder.beside(file) is not None), None)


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


# ---- The other files ----


def _side_files(
    model: Model, folder: Request, config: _Json, content: _Json, differences: Differences
) -> _Files:
    """Write the configuration, and bring the files that repeat parts of it up to date."""
    files, old_config = _template_files(folder, config), folder.json_beside(CONFIG)
    config["added_tokens_decoder"] = {
        str(token["id"]): {key: token[key] for key in sorted(token) if key != "id"}
        for token in content["added_tokens"]
    }
    is_in_own_file = folder.beside(CHAT_TEMPLATE) is not None and "chat_template" not in old_config
    if is_in_own_file:
        del config["chat_template"]
    documents = {CONFIG: _updated(old_config, config)}
    if old_map := folder.json_beside(SPECIAL_TOKENS_MAP):
        named = {key: config[key] for key in (*old_map, *USUAL_ROLES) if config.get(key)}
        documents[SPECIAL_TOKENS_MAP] = _updated(old_map, named)
    if folder.beside(ADDED_TOKENS) is not None:
        old_ids, vocab = folder.json_beside(ADDED_TOKENS), dict(content["model"]["vocab"])
        ids = {token["content"]: token["id"] for token in content["added_tokens"]}
        documents[ADDED_TOKENS] = {t: i for t, i in ids.items() if t in old_ids or t not in vocab}
    documents |= _language_model_files(model, folder, differences)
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


def _template_files(folder: Request, config: _Json) -> _Files:
    """Give each chat template a file, if there are several or the folder keeps them in files."""
    templates = configuration.chat_templates(config)
    has_file = folder.beside(CHAT_TEMPLATE) is not None
    if has_file and DEFAULT_TEMPLATE not in templates:
        raise ModelError(f"the folder's {CHAT_TEMPLATE} would overrule chat_template: remove it")
    if DEFAULT_TEMPLATE not in templates or not (has_file or len(templates) > 1):
        return {}
    files = {}
    for name, text in templates.items():
        if not re.fullmatch(r"\w[\w .-]*", name):
            raise ModelError(f"the chat template's name {name!r:.40} cannot be that of a file")
        file = CHAT_TEMPLATE if name == DEFAULT_TEMPLATE else f"{MORE_TEMPLATES}/{name}.jinja"
        old = folder.beside(file)
        if old is None or template_text(old) != text:
            files[file] = text.encode()
    return files


def _language_model_files(model: Model, folder: Request, differences: Differences) -> _Json:
    """Return config.json and generation_config.json, with the ids that their tokens have now."""
    documents = {name: folder.json_beside(name) for name in _LANGUAGE_MODEL_FILES}
    if not any(documents.values()):
        return {}
    old_names, names = _old_names(folder), token_names(model)
    may_be_renamed = set(Draft(model).matched.values())
    if all(i in may_be_renamed or names[i : i + 1] == [name] for i, name in old_names.items()):
        return {}  # every id has stayed
    ids = {name: i for i, name in enumerate(names)}

    def follow(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: follow(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [follow(item, key) for item in value]
        holds_ids = key.endswith(("_token_id", "_token_index")) or key in _ID_LISTS
        if not holds_ids or type(value) is not int or value not in old_names:
            return value
        role, i = key.removesuffix("_id"), ids.get(old_names[value])
        if i is None and role in USUAL_ROLES:
            i = configuration.role_id(model, role)
        if i is None:
            differences.append(
                f"the language model's {key} is {value}, the id of {old_names[value]!r:.60}, which "
                "this tokenizer lacks: change that key first, or export to a new folder"
            )
        return value if i is None else i

    return {name: follow(document, "") for name, document in documents.items()}


def _old_names(folder: Request) -> dict[int, str]:
    """Return the tokens of the folder's own tokenizer by id."""
    content = folder.json_beside("tokenizer.json")
    if content:
        try:
            names = token_names(read(content))
        except ModelError as error:
            raise ModelError(
                f"the ids in the folder's {MODEL_CONFIG} cannot follow their tokens, since its old "
                f"tokenizer.json does not load ({error}): export to a new folder"
            ) from None
    elif vocab := folder.json_beside("vocab.json"):
        names = by_id(list(vocab), list(vocab.values()))
    else:
        names = [decode(token) for token in _old_pieces(folder)]
    listed = {token.id: token.text for token in SideFiles(folder).listed}
    return {i: name for i, name in enumerate(names) if name} | listed


def _pair(folder: Request, content: _Json) -> _Files:
    """Bring vocab.json and merges.txt up to date, if the folder has them."""
    old_merges = folder.beside("merges.txt")
    if old_merges is None or folder.beside("vocab.json") is None:
        return {}
    files = {}
    vocab = dict(content["model"]["vocab"])
    added = {token["content"]: token["id"] for token in content["added_tokens"]}
    old_vocab = folder.json_beside("vocab.json")
    has_right_ids = old_vocab.items() <= (vocab | added).items()
    has_every_token = vocab.keys() - added.keys() <= old_vocab.keys()
    if not (has_right_ids and has_every_token):
        files["vocab.json"] = json.dumps(vocab, ensure_ascii=False).encode()
    merges = [m if isinstance(m, str) else " ".join(m) for m in content["model"].get("merges", ())]
    old_lines = split_lines(decode(plain_text(old_merges)))
    if merges != [line for line in old_lines if line and not line.startswith("#version")]:
        files["merges.txt"] = "\n".join(["#version: 0.2", *merges, ""]).encode()
    return files


def _vocab_txt(folder: Request, model: Model, content: _Json) -> _Files:
    """Bring a WordPiece model's vocab.txt up to date, if the folder has one."""
    old = folder.beside("vocab.txt")
    if old is None or model.algorithm != "wordpiece":
        return {}
    last = max(content["model"]["vocab"].values())
    lines = [token.decode() for token in model.tokens[: last + 1]]
    is_current = lines == split_lines(decode(plain_text(old)).rstrip("\r\n"))
    return {} if is_current else {"vocab.txt": "\n".join([*lines, ""]).encode()}


def _sentencepiece(folder: Request, model: Model, differences: Differences) -> _Files:
    """Write the file from which llama.cpp's converter takes the scores."""
    old = _old_pieces(folder)
    only_adds = model.tokens[: len(old)] == old and Kind.NORMAL not in model.kinds[len(old) :]
    if only_adds and (model.merges is not None or not _runs_in_sentencepiece(model)):
        return {}  # the old scores are the original ones, where ours come from a tokenizer.json
    if not _runs_in_sentencepiece(model):
        if folder.beside(_SENTENCEPIECE) is not None:
            differences.append(_old_file(_SENTENCEPIECE))
        return {}
    plain = Model(
        mode="codepoint",
        algorithm=model.algorithm,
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


def _runs_in_sentencepiece(model: Model) -> bool:
    """Tell a model that sentencepiece can run, such as Llama 2 from either of its files."""
    if model.mode != "codepoint" or Kind.UNKNOWN not in model.kinds:
        return False
    has_other_steps = model.patterns or model.normalizers or model.whole_words
    is_like_llama = model.merges is not None and model.option("byte_fallback")
    return model.is_sentencepiece() or (is_like_llama and not has_other_steps)


def _old_pieces(folder: Request) -> list[bytes]:
    """Return the tokens of the folder's tokenizer.model, if it has one that is SentencePiece's."""
    try:
        return list(Model.from_bytes(folder.beside(_SENTENCEPIECE) or b"").tokens)
    except ValueError:
        return []
