"""Adding ordinary tokens, renaming, and shrinking by a corpus."""

import json

import hf_files as hf
import pytest
import sentencepiece
from folders import assert_agree, auto
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore.model import Model

MODES = ["byte", "codepoint"]


def train(mode, vocab_size=600, **options):
    lines = hf.TEXT[:30_000].splitlines(keepends=True)
    return bpecore.train(texts=lines, vocab_size=vocab_size, mode=mode, **options)


@pytest.mark.parametrize("source", [*MODES, "qwen", "prepend", "first"])
def test_added_tokens_always_match(source):
    old = train(source) if source in MODES else hf.load(hf.build(source))
    size, known = old.vocab_size, old.token_to_id("in")
    new = old.with_tokens(["<tool>", "in", "New York", "<tool>", "日本"])
    assert new.vocab_size == size + 3
    assert new.special_tokens == old.special_tokens
    ids = new.encode("a<tool>b pinto New York日本")
    assert [i for i in ids if i >= size or i == known] == [size, known, size + 1, size + 2]
    if source != "prepend":  # which gives the text after each added token a space
        assert new.decode(ids, skip_special=True) == "a<tool>b pinto New York日本"
    assert new.encode("the other text") == old.encode("the other text")
    assert new.with_tokens(["<tool>", "in"]) == new


@pytest.mark.filterwarnings("ignore:user-defined symbols")
@pytest.mark.parametrize("mode", MODES)
def test_added_tokens_match_in_the_other_libraries(tmp_path, mode):
    tok, text = train(mode).with_tokens(["<tool>", "</tool>"]), "<tool>call it</tool> now<tool>"
    tok.export(tmp_path, "huggingface")
    assert_agree(tok, auto(tmp_path), text)
    if mode == "codepoint":
        theirs = sentencepiece.SentencePieceProcessor(model_proto=tok.to_bytes())
        assert theirs.encode(text) == tok.encode(text)


@pytest.mark.parametrize("mode", MODES)
def test_tokens_that_cannot_be_added_as_they_are(mode):
    tok = train(mode, special_tokens=["<a>"])
    for names, cause in [("<b>", "list"), ([""], "not empty"), (["<a>"], "already the special")]:
        with pytest.raises(ValueError, match=cause):
            tok.with_tokens(names)
    with pytest.warns(UserWarning, match="already spells ' the'"):
        tok.with_tokens([" the"])
    assert tok.with_tokens(set("αβγδε")) == tok.with_tokens(list("αβγδε"))
    assert tok.with_special_tokens(set("αβγδε")) == tok.with_special_tokens(list("αβγδε"))


@pytest.mark.parametrize("mode", MODES)
def test_renaming_keeps_the_id_the_kind_and_the_role(mode):
    old = train(mode, special_tokens=["<s>", "</s>"] if mode == "byte" else []).with_tokens(["<t>"])
    new = old.rename({"<s>": "</s>", "</s>": "<|end|>", "<t>": "<think>"})
    assert (new.bos_id, new.eos_id, new.vocab_size) == (old.bos_id, old.eos_id, old.vocab_size)
    assert new.special_tokens == {"</s>": old.bos_id, "<|end|>": old.eos_id}
    assert new.encode("a<think>b") == old.encode("a<t>b")
    assert 600 not in new.encode("<t>")
    assert new.rename({"</s>": "<s>", "<|end|>": "</s>", "<think>": "<t>"}).encode(
        "<s>a<t>", allowed_special="all", eos=True
    ) == old.encode("<s>a<t>", allowed_special="all", eos=True)


def test_renaming_a_placeholder_that_nothing_builds():
    tokens = [*(bytes([b]) for b in range(256)), b"<unused>", b"<a", b"<a>"]
    tok = bpecore.Tokenizer(Model(mode="byte", tokens=tokens, kinds=b"\1" * 259).to_bytes())
    assert tok.rename({"<unused>": "<think>"}).encode("a<think>") == [97, 256]
    with pytest.raises(ValueError, match="spells ordinary text"):
        tok.rename({"<a>": "<b>"})


def test_gemma_learns_to_think(family_folder):
    tok = bpecore.load(family_folder("gemma3") / "tokenizer.json").rename({"<unused0>": "<think>"})
    assert (tok.encode("<think>"), tok.token_to_id("<unused0>")) == ([6], None)


@pytest.mark.parametrize("mode", MODES)
def test_renames_that_are_refused_or_need_a_new_template(mode):
    tok = train(mode, special_tokens=["<a>", "<b>"])
    for names, cause in [
        ({"<c>": "<d>"}, "there is no"),
        ({"in": "<d>"}, "spells ordinary text"),
        ({"<a>": "<b>"}, "already token"),
        ({"<a>": "in"}, "already token"),
        ({"<a>": "<c>", "<b>": "<c>"}, "already token"),
        ({"<a>": ""}, "not empty"),
        (["<a>"], "mapping"),
    ]:
        with pytest.raises(ValueError, match=cause):
            tok.rename(names)


def test_renaming_follows_a_token_into_the_chat_template():
    tok = train("byte", special_tokens=["<a>", "<b>"])
    tok = tok.with_config(chat_template={"default": "<a>{{ x + '<b>' }}<a>"})
    swapped = tok.rename({"<a>": "<b>", "<b>": "<a>"})
    assert swapped.config["chat_template"] == {"default": "<b>{{ x + '<a>' }}<b>"}
    with pytest.raises(ValueError, match="set the new template first"):
        tok.rename({"<b>": "<it's>"})


def test_extending_leaves_a_character_with_the_token_that_spells_it(published):
    llama = published("llama2.model")
    options = {"vocab_size": 32020, "hard_vocab_limit": False}
    new = bpecore.train(texts=["日本語の文章です。\n" * 50], base=llama, **options)
    assert new.encode("Hello.\nWorld") == [15043, 29889, 13, 14058]
    assert new.count("日本語の文章です。") < llama.count("日本語の文章です。")


@pytest.mark.parametrize("mode", MODES)
def test_no_new_token_spells_what_an_old_one_did(mode):
    old = train(mode)
    texts = ["a\x01\x7f~é日\t\r\n^b " * 20]
    new = bpecore.train(texts=texts, base=old, vocab_size=630, hard_vocab_limit=False)
    spelled = set(map(old.token_bytes, range(600)))
    assert new.vocab_size > 600
    assert spelled.isdisjoint(map(new.token_bytes, range(600, new.vocab_size)))


def test_ids_in_the_padded_range_can_be_skipped(family_folder):
    tok = bpecore.load(family_folder("neox"))
    assert tok.decode([12092, 50300, 1533], skip_invalid=True) == "Hello world"


@pytest.mark.parametrize("source", [*MODES, "llama3", "first"])
def test_shrinking_on_a_corpus_keeps_what_it_uses(tmp_path, source):
    old = train(source, 800) if source in MODES else hf.load(hf.build(source))
    text = hf.TEXT[20_000:20_300].replace("\n", " ")
    (corpus := tmp_path / "corpus.jsonl").write_text(f'{{"body": {json.dumps(text)}}}\n')
    new = old.shrink(600, on=corpus, field="body")
    moved = new.ids_from(old)
    assert new.vocab_size == 600
    assert new.encode(text) == [moved[i] for i in old.encode(text)]
    assert old.shrink(600).count(text) > new.count(text)
    assert new.decode(new.encode(hf.TEXT)) == old.decode(old.encode(hf.TEXT))


@given(
    st.lists(st.text("abc", min_size=2, max_size=4), unique=True, min_size=4, max_size=30),
    st.text("abc", min_size=1, max_size=40),
    st.data(),
)
def test_every_token_that_stays_is_still_built(tmp_path_factory, words, text, data):
    """The ranks are in any order, so a token may be made from parts that were learned later."""
    tokens = [*(bytes([b]) for b in range(256)), *map(str.encode, words)]
    old = bpecore.Tokenizer(Model(mode="byte", tokens=tokens, kinds=b"\1" * len(tokens)).to_bytes())
    (corpus := tmp_path_factory.getbasetemp() / "shrinking.txt").write_text(text)
    built = [word for word in words if old.count(word) == 1]
    new = old.shrink(256 + data.draw(st.integers(0, len(built))), on=[corpus])
    assert all(new.encode(new.token_bytes(i)) == [i] for i in range(new.vocab_size))


def test_reading_options_need_a_corpus():
    with pytest.raises(ValueError, match="field goes with on="):
        train("byte").shrink(500, field="body")
