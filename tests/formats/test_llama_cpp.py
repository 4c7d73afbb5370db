"""The real `llama-tokenize` gives our ids on an export, and on a file that bpecore loads."""

import json
import os
import shutil
import subprocess

import pytest
import zoo

import bpecore
from bpecore.formats.gguf import container, names

PROGRAM = os.environ.get("LLAMA_TOKENIZE") or shutil.which("llama-tokenize")
pytestmark = [
    pytest.mark.skipif(not PROGRAM, reason="put llama-tokenize on PATH, or set LLAMA_TOKENIZE"),
    pytest.mark.filterwarnings("ignore:llama.cpp"),
]
AWKWARD = (
    "  Two  spaces,\ttabs\r\n\r\n  I'll DON'T camelCase 1234567 3.14 (a/b)\n\n\n$x`y` "
    "中文的一是 カタカナ 안녕하세요 café да нет 🦊🦊 \xa0\u2009 \x01 ½ ١٢٣٤\n"
)
CHAT = "<|im_start|>user\nHello <tool> there<|im_end|>\n<|im_start|>assistant\n ok"
UNSPLIT = {"mode": "byte", "pattern": None}
CHAT_TOKENS = ["<|im_start|>", "<|im_end|>"]


@pytest.fixture(scope="module")
def text(prose):
    return prose[200_000:220_000] + AWKWARD + "".join(zoo.LINES[-1:]) + "end"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vocab.gguf"


def served(path, text, *flags):
    prompt = path.with_name("prompt.txt")
    prompt.write_bytes(text.encode())
    command = [PROGRAM, "-m", path, "-f", prompt, "--ids", "--no-escape", *flags]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def assert_same_ids(tok, path, text):
    tok.export(path, "gguf")
    ids = tok.encode(text, allowed_special="all")
    assert served(path, text, "--no-bos") == ids
    assert bpecore.load(path).encode(text, allowed_special="all") == ids


def trained(**options):
    return bpecore.train(texts=zoo.LINES, vocab_size=1200, special_tokens=CHAT_TOKENS, **options)


@pytest.mark.filterwarnings("ignore:this model has no EOS")
@pytest.mark.parametrize(
    "pattern",
    "cl100k gpt2 llama3 qwen2 qwen3.5 o200k tekken deepseek kimi digits-gpt2".split(),  # noqa: SIM905
)
def test_a_trained_byte_model(path, text, pattern):
    tok = trained(mode="byte", pattern=pattern).with_tokens(["<tool>"])
    assert_same_ids(tok, path, text + CHAT)


def test_a_trained_codepoint_model(path, text):
    assert_same_ids(trained(), path, text)


def test_both_ways_to_train_on_the_ids_of_a_served_chat(path):
    tok = trained(user_defined_symbols=["<tool>", "lo▁"])
    tok.export(path, "gguf")
    ids = served(path, CHAT, "--no-bos")
    assert tok.encode(CHAT, allowed_special="all") != ids
    assert bpecore.load(path).encode(CHAT, allowed_special="all") == ids
    assert_same_ids(tok.with_config(add_prefix_space=False), path, CHAT)


@pytest.mark.parametrize("name", ["llama2.model", "llama3.tiktoken"])
def test_a_published_model(path, text, published, name):
    assert_same_ids(published(name), path, text)


@pytest.mark.parametrize("name", ["qwen3", "smollm2", "llama2-json"])
def test_a_published_folder(path, text, family_folder, name):
    tok = bpecore.load(family_folder(name))
    assert_same_ids(tok, path, text + CHAT + "<think>")
    assert bpecore.load(path).config.get("chat_template") == tok.config.get("chat_template")


def test_bos_is_added_as_the_configuration_says(path):
    tok = zoo.get("llama")
    for is_added in (False, True):
        tok.with_config(add_bos_token=is_added).export(path, "gguf")
        assert served(path, "the") == tok.encode("the", bos=is_added)


@pytest.mark.parametrize("kind", dict.fromkeys(names.PRE_TOKENIZERS.values()), ids=lambda _: "")
def test_a_pre_tokenizers_name_means_what_it_does_to_llama_cpp(path, text, kind):
    """The vocabulary was learned with no splitting, so each cut that differs changes the ids."""
    name = next(name for name, other in names.PRE_TOKENIZERS.items() if other == kind)
    unsplit = bpecore.train(texts=[AWKWARD, text[:2000]] * 2, vocab_size=1000, **UNSPLIT)
    tok = bpecore.load(unsplit.to_bytes(), pattern="gpt2", special_tokens=["</s>"])
    tok.export(path, "gguf")
    metadata = container.parse(path.read_bytes()) | {"tokenizer.ggml.pre": name.encode()}
    del metadata["tokenizer.ggml.add_bos_token"]
    path.write_bytes(container.serialize(metadata | {"tokenizer.ggml.bos_token_id": 1000}))
    loaded = bpecore.load(path)
    assert served(path, text) == loaded.encode(text, bos=loaded.config["add_bos_token"]), name


@pytest.mark.parametrize(("pattern", "word"), [("cl100k", "\n  "), ("o200k", "даНет")])
def test_a_pattern_that_is_warned_of_does_differ(path, pattern, word):
    unsplit = bpecore.train(texts=[word], vocab_size=300, hard_vocab_limit=False, **UNSPLIT)
    tok = bpecore.load(unsplit.to_bytes(), pattern=pattern, special_tokens=["</s>"])
    with pytest.warns(UserWarning, match=f"close to the {pattern} pattern"):
        tok.export(path, "gguf")
    assert served(path, word) != tok.encode(word)
