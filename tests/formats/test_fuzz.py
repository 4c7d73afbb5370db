"""A damaged or ill-typed file gives a `ModelError` or a tokenizer that works, and nothing else."""

import json
import shutil
from contextlib import suppress

import pytest
import small_files
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import ModelError
from bpecore.formats import gguf_container

pytestmark = pytest.mark.filterwarnings("ignore")
FOLDERS = small_files.folders()
FOLDERS |= {"gguf bytes": small_files.gguf("gpt2"), "gguf codepoints": small_files.gguf("first")}
CONFIG = {
    "tokenizer_class": "GPT2Tokenizer",
    "bos_token": {"content": "<s>"},
    "extra_special_tokens": {"image_token": "<y>"},
    "add_bos_token": True,
    "add_prefix_space": False,
    "auto_map": {"AutoTokenizer": ["own.Own", None]},
}
MAIN_FILES = {
    "pair": FOLDERS["pair"],
    "json": {"tokenizer.json": FOLDERS["codepoints"]["f"]},
    "model": {"tokenizer.model": bpecore.load(FOLDERS["codepoints"]["f"]).to_bytes()},
}
DOCUMENTS = {
    name: json.dumps(small_files.tokenizer_json(name))
    for name in ("deepseek", "smollm2", "qwen", "prepend", "split", "unknowns")
} | {"tekken": json.dumps(small_files.tekken())}
WORDS = ["", "a", "ab", "a b", " ", "▁", "Ġ", "\0", "\ud800", "<s>", "<unk>", "<0x41>", "(", "a*"]
WORDS += ["Sequence", "ByteLevel", "Metaspace", "Split", "NFD", "BPE", "type", "258", "content"]
VALUES = st.recursive(
    st.sampled_from([None, True, False, -1, 0, 1, 97, 258, 300, 2**32, 10**30, 0.5, 1.0, *WORDS]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2)
    ),
    max_leaves=3,
)


def loads_or_is_refused(source, folder, **options):
    try:
        tok = bpecore.load(source, **options)
    except ModelError:
        return
    text = "abc ab<s> <x> é1\n"
    try:
        ids = tok.encode(text, allowed_special="all")
    except ValueError as error:  # a rank file may have lost a byte's token
        assert "byte" in str(error)
        return
    assert isinstance(tok.decode(ids), str)
    assert bpecore.load(tok.to_bytes()).encode(text, allowed_special="all") == ids
    with suppress(ModelError):
        tok.export(folder / "out", "huggingface")
    with suppress(ModelError):
        tok.export(folder / "out.gguf", "gguf")


def replace_a_value(content, draw):
    """Walk down from the root, and change, rename or delete what is there."""
    owner = content
    while True:
        keys = list(owner) if isinstance(owner, dict) else range(len(owner))
        key = draw(st.sampled_from(keys[::-1]))
        if not (owner[key] and isinstance(owner[key], dict | list) and draw(st.integers(0, 5))):
            break
        owner = owner[key]
    action = draw(st.sampled_from(["change", "change", "delete", "rename"]))
    if action == "change":
        owner[key] = draw(VALUES)
    elif action == "delete" or isinstance(owner, list):
        del owner[key]
    else:
        owner[draw(st.sampled_from(WORDS))] = owner.pop(key)
    return json.dumps(content).encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=settings().max_examples * 4)
@given(st.sampled_from(list(DOCUMENTS)), st.data())
def test_ill_typed_json(folder, name, data):
    loads_or_is_refused(replace_a_value(json.loads(DOCUMENTS[name]), data.draw), folder)


@settings(max_examples=settings().max_examples * 3)
@given(st.sampled_from(["gguf bytes", "gguf codepoints"]), st.data())
def test_ill_typed_gguf(folder, name, data):
    metadata = gguf_container.parse(FOLDERS[name]["f"])
    numbers = st.sampled_from([0, 1, 2, 3, 4, 5, 6, 7, 97, 258, 300, 2**31 - 1])
    texts = st.sampled_from([*WORDS, "gemma4", "llama", "gpt2", "[PAD1]", "phi3"])
    texts = texts.map(lambda text: text.encode(errors="surrogatepass"))
    items = {int: numbers, bytes: texts, float: st.floats(width=32)}
    values = st.one_of(numbers, texts, st.booleans(), *(st.lists(s) for s in items.values()))
    for key in data.draw(st.sets(st.sampled_from([*metadata, "general.name"]), max_size=2)):
        old = metadata.pop(key, None)
        if isinstance(old, list) and data.draw(st.integers(0, 3)):
            at = data.draw(st.integers(-3, 1) | st.integers(0, 300)) % len(old)
            old[at] = data.draw(items[type(old[0])])
            metadata[key] = old
        elif data.draw(st.integers(0, 3)):
            metadata[key] = data.draw(items.get(type(old), values) | values)
    loads_or_is_refused(gguf_container.serialize(metadata), folder)


@given(st.sampled_from(list(MAIN_FILES)), st.booleans(), st.data())
def test_ill_typed_side_files(tmp_path_factory, main, is_old, data):
    size = 258 if main == "pair" else 265
    files = {
        "tokenizer_config.json": dict(CONFIG),
        "special_tokens_map.json": {"pad_token": "<y>", "additional_special_tokens": ["<s>"]},
        "added_tokens.json": {"<y>": size},
        "config.json": {"model_type": "gpt2"},
    }
    if not is_old:
        listed = {str(size): {"content": "<y>", "special": True}}
        files["tokenizer_config.json"]["added_tokens_decoder"] = listed
    if main == "pair":
        files["vocab.json"] = small_files.VOCAB
    victim = data.draw(st.sampled_from(list(files)))
    folder = tmp_path_factory.mktemp("side")
    for name, content in MAIN_FILES[main].items():
        (folder / name).write_bytes(content)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / victim).write_bytes(replace_a_value(json.loads(json.dumps(files[victim])), data.draw))
    shutil.copytree(folder, folder / "out")  # so that the export meets the same files
    loads_or_is_refused(folder, folder)


@settings(max_examples=settings().max_examples * 3)
@given(st.sampled_from(list(FOLDERS)), st.data())
def test_mutated_bytes(folder, name, data):
    files = dict(FOLDERS[name])
    victim = data.draw(st.sampled_from(list(files)))
    for _ in range(data.draw(st.integers(1, 3))):
        old = files[victim]
        at = data.draw(st.integers(0, len(old)))
        at = data.draw(st.sampled_from([at, len(old) - at]))
        new = data.draw(
            st.binary(max_size=2) | st.text('0123456789 \n"=[{a\\', max_size=3).map(str.encode)
        )
        files[victim] = old[:at] + new + old[at + data.draw(st.sampled_from([0, 1, 1, 7, 10**6])) :]
    for file, content in files.items():
        (folder / file).write_bytes(content)
    options = {"pattern": "gpt2"} if name == "ranks" else {}
    loads_or_is_refused(folder / next(iter(files)), folder, **options)
