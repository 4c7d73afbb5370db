"""Training from a base works alike for every family, with that family's own steps."""

from dataclasses import replace

import pytest

import bpecore
from bpecore.model import Kind
from bpecore.tokenizer.internal import model_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(template puts|names id)")

FAMILIES = """
    chatglm3 chinese-llama2 clip command-r deepseek falcon gemma3 gpt-oss internlm2 kimi llama2-json
    llama3.1 neox phi-2 phi-3-mini phi-3-small qwen3 qwen3.5 smollm2 tortoise
""".split()  # noqa: SIM905
NEW_WORDS = ["zqxjkv", "wyvqzk", "kqzxwj"]
# Words that no family has, one so long that it takes the encoder's path, and text for the steps.
TEXTS = [f"say {word} and {word}, Cafe\u0301 12345 {word * 7}." for word in NEW_WORDS] * 9


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_grows(name, family_folder):
    options = {"pattern": name} if name in ("kimi", "qwen3.5") else {}
    base, steps = bpecore.load(family_folder(name), **options), []
    size = base.vocab_size + 200
    tok = bpecore.train(
        texts=TEXTS, base=base, vocab_size=size, hard_vocab_limit=False, on_merge=steps.append
    )
    old, new = model_of(base), model_of(tok)
    assert list(new.tokens[: base.vocab_size]) == list(old.tokens)
    assert (new.normalizers, new.patterns, new.prefix) == (
        old.normalizers,
        old.patterns,
        old.prefix,
    )
    # The learner saw the words that the encoder sees, since they agree on the corpus's length.
    if name != "internlm2":  # it has tokens of several digits, which its own split rules forbid
        assert steps[-1].length == len(tok.encode_batch(TEXTS).ids)
    assert (
        tok.count(f"say {NEW_WORDS[0]}") == tok.count("say") + 1 < base.count(f"say {NEW_WORDS[0]}")
    )
    assert tok.encode("the quick brown dog") == base.encode("the quick brown dog")
    if name not in ("clip", "tortoise"):  # these lose text
        assert tok.decode(tok.encode(TEXTS[0])) == base.decode(base.encode(TEXTS[0]))


def changed(tok, **fields):
    return bpecore.Tokenizer(replace(model_of(tok), **fields).to_bytes())


def new_tokens(base, *texts, **options):
    size = base.vocab_size + 50
    tok = bpecore.train(texts=texts, base=base, vocab_size=size, hard_vocab_limit=False, **options)
    return {token.decode() for token in model_of(tok).tokens[base.vocab_size :]}


@pytest.fixture(scope="module")
def letters():
    return bpecore.train(
        texts=["a b c d"], vocab_size=8, add_dummy_prefix=False, byte_fallback=False
    )


def test_a_codepoint_bases_steps_apply_in_counting(letters):
    assert new_tokens(letters, "ABAB") == {"A", "B", "AB", "ABAB"}
    assert new_tokens(changed(letters, normalizers=("Lowercase",)), "ABAB") == {"ab", "abab"}
    assert new_tokens(changed(letters, patterns=("cd",)), "abcd") == {"ab", "cd"}


def test_a_base_that_does_not_escape_spaces(family_folder):
    base = changed(bpecore.load(family_folder("tortoise")), patterns=())
    learned = new_tokens(base, "zq zq zq")
    assert {" ", " zq"} <= learned and not any("▁" in token for token in learned)


def test_a_codepoint_base_with_a_word_suffix_is_refused(family_folder):
    base = changed(bpecore.load(family_folder("tortoise")), word_suffix="</w>")
    with pytest.raises(ValueError, match="suffix '</w>'"):
        new_tokens(base, "zq")


def test_a_byte_base_with_an_unknown_token_learns_around_it():
    model = model_of(bpecore.train(texts=["ab"], vocab_size=257, mode="byte", pattern=None))
    tokens, kinds = list(model.tokens), bytearray(model.kinds)
    tokens[ord("x")], kinds[ord("x")] = b"<unk>", Kind.UNKNOWN
    base = bpecore.Tokenizer(replace(model, tokens=tokens, kinds=bytes(kinds)).to_bytes())
    assert new_tokens(base, "abcxde" * 9) == {"abc", "de", "deabc"}
