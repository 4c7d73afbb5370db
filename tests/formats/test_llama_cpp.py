"""The real `llama-tokenize` gives our ids on an export, and on a file that bpecore loads."""

import unicodedata
import warnings
from random import Random

import pytest
import zoo
from llama_tokenize import needed, served

import bpecore
from bpecore import ModelError
from bpecore.formats import gguf_container, llama_cpp

pytestmark = needed
AWKWARD = (
    "  Two  spaces,\ttabs\r\n\r\n  I'll DON'T camelCase 1234567 3.14 (a/b)\n\n\n$x`y` "
    "中文的一是 カタカナ 안녕하세요 café да нет 🦊🦊 \xa0\u2009 \x01 ½ ١٢٣٤\n"
)
PARTS = [*"aAzZ sdt  \n\n\r\t.,/~$_-!(1279", *"яЯéÉǅ中文カ가กि\u0301٣²。，！…\u3000\xa0\u200c🦊"]
PARTS += ["'s", "'LL", "12345", "    ", " " * 9, "IMGIMGABZ", "<sentinel:1>", "[\u200c"]
SAMPLES = [AWKWARD, *("".join(Random(n).choices(PARTS, k=8)) for n in range(300))]
CHAT = "<|im_start|>user\nHello <tool> there<|im_end|>\n<|im_start|>assistant\n ok"
UNSPLIT = {"mode": "byte", "pattern": None}
CHAT_TOKENS = ["<|im_start|>", "<|im_end|>"]


@pytest.fixture(scope="module")
def text(prose):
    return prose[200_000:220_000] + AWKWARD + "".join(zoo.LINES[-1:]) + "end"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vocab.gguf"


def assert_same_ids(tok, path, text, exact=True):
    with warnings.catch_warnings(action="error" if exact else "ignore"):
        tok.export(path, "gguf", exact=exact)
    ids = tok.encode(text, allowed_special="all")
    assert served(path, text, "--no-bos") == ids
    assert bpecore.load(path).encode(text, allowed_special="all") == ids


def write_inexact(tok, path, difference):
    with pytest.raises(ModelError, match=difference):
        tok.export(path, "gguf")
    with warnings.catch_warnings(action="ignore"):
        tok.export(path, "gguf", exact=False)


def trained(**options):
    return bpecore.train(texts=zoo.LINES, vocab_size=1200, special_tokens=CHAT_TOKENS, **options)


@pytest.mark.parametrize("pattern", ["gpt2", "llama3", "qwen2", "qwen3.5", "digits-gpt2"])
def test_a_trained_byte_model(path, text, pattern):
    tok = trained(mode="byte", pattern=pattern).with_tokens(["<tool>"])
    assert_same_ids(tok, path, text + CHAT)


@pytest.mark.parametrize("mode", ["byte", "codepoint"])
def test_default_options_need_no_flag(path, text, mode):
    assert_same_ids(bpecore.train(texts=zoo.LINES, vocab_size=1200, mode=mode), path, text)


def test_a_chat_with_a_dummy_prefix(path):
    tok = trained(user_defined_symbols=["<tool>", "lo▁"])
    write_inexact(tok, path, "add_prefix_space=False")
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
    assert_same_ids(tok, path, text + CHAT + "<think>", exact=name != "qwen3")
    assert bpecore.load(path).config.get("chat_template") == tok.config.get("chat_template")
    if name == "qwen3":  # which has `</s>` as an ordinary token
        with pytest.raises(ModelError, match=r"not in NFC.*'</s>', which it takes for a special"):
            tok.export(path, "gguf")
        ids = bpecore.load(path).encode("a</s>b", allowed_special="all")
        assert ids == served(path, "a</s>b") == [64, 128247, 65]


def test_added_tokens_that_overlap_are_refused_both_ways(path):
    tok = trained(mode="byte").with_tokens(["heart rate", "rate variability"])
    write_inexact(tok, path, "'heart rate' and 'rate variability' overlap")
    assert served(path, "heart rate variability") != tok.encode("heart rate variability")
    with pytest.raises(ModelError, match="can overlap"):
        bpecore.load(path)
    runs = trained(mode="byte").with_tokens(["\t" * n for n in (2, 3, 5)])
    assert_same_ids(runs, path, "a".join("\t" * n for n in range(20)))


def test_bos_is_added_as_the_configuration_says(path):
    tok = bpecore.train(texts=zoo.LINES, vocab_size=500)
    for is_added in (False, True):
        tok.with_config(add_bos_token=is_added).export(path, "gguf")
        assert served(path, "the") == tok.encode("the", bos=is_added)


@pytest.fixture(scope="module")
def unsplit():
    """A vocabulary that was learned with no splitting, so that a wrong cut changes the ids."""
    texts = [*SAMPLES, *SAMPLES]
    tok = bpecore.train(texts=texts, vocab_size=4000, hard_vocab_limit=False, **UNSPLIT)
    return tok.with_special_tokens(["</s>"])


FIRST_NAMES = {kind: name for name, kind in reversed(llama_cpp.PRE_TOKENIZERS.items())}.values()


@pytest.mark.parametrize("name", FIRST_NAMES)
def test_a_pre_tokenizers_name_means_what_it_does_to_llama_cpp(path, unsplit, name):
    bpecore.load(unsplit.to_bytes(), pattern="gpt2").export(path, "gguf")
    metadata = gguf_container.parse(path.read_bytes()) | {"tokenizer.ggml.pre": name.encode()}
    del metadata["tokenizer.ggml.add_bos_token"]
    metadata["tokenizer.ggml.bos_token_id"] = unsplit.eos_id
    path.write_bytes(gguf_container.serialize(metadata))
    loaded, text = bpecore.load(path), "</s>".join(SAMPLES)
    if name in ("gpt-4o", "tekken"):  # older builds do not keep a combining mark with its letter
        text = "".join(char for char in text if unicodedata.category(char)[0] != "M")
    if name in ("deepseek-v3", "afmoe"):  # nor do they take `~` for a symbol
        text = text.replace("~", "")
    ids = loaded.encode(text, bos=loaded.config["add_bos_token"], allowed_special="all")
    assert served(path, text) == ids


def test_a_pre_tokenizer_that_merges_characters(path):
    tok = bpecore.train(texts=[AWKWARD] * 2, vocab_size=420, add_dummy_prefix=False)
    tok.export(path, "gguf")
    merges = [" ".join(map(tok.id_to_token, pair)).encode() for pair in tok.merges]
    keys = {"model": b"gpt2", "pre": b"sarvam-moe", "merges": merges}
    changes = {llama_cpp.PREFIX + key: value for key, value in keys.items()}
    path.write_bytes(gguf_container.serialize(gguf_container.parse(path.read_bytes()) | changes))
    assert served(path, AWKWARD + "ᚠ") == bpecore.load(path).encode(AWKWARD + "ᚠ")


@pytest.mark.parametrize(
    ("pattern", "word"), [("cl100k", "\n  "), ("o200k", "даНет"), ("kimi", "हिन्दी")]
)
def test_a_pattern_that_is_refused_does_differ(path, pattern, word):
    unsplit = bpecore.train(texts=[word], vocab_size=300, hard_vocab_limit=False, **UNSPLIT)
    tok = bpecore.load(unsplit.to_bytes(), pattern=pattern, special_tokens=["</s>"])
    write_inexact(tok, path, f"close to the {pattern} pattern")
    assert tok.encode(word) != served(path, word) == bpecore.load(path).encode(word)
