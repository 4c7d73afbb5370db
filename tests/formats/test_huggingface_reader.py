"""A tokenizer.json gives Hugging Face's ids and text, or is refused by name."""

import json
from functools import cache

import hf_files as hf
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import ModelError
from bpecore.testing import texts

family_pair = cache(lambda family: hf.both(hf.build(family)))


@pytest.mark.parametrize("family", hf.FAMILIES)
def test_family_on_prose_and_after_saving(family):
    ours, theirs = family_pair(family)
    saved = bpecore.load(ours.to_bytes())
    assert bpecore.load(saved._model.to_bytes()) == ours
    for text in [hf.TEXT[-12_000:], *hf.AWKWARD, "<s>a</s> b <s> <s>"]:
        hf.assert_same(saved, theirs, text)


@pytest.mark.parametrize("family", hf.FAMILIES)
@settings(max_examples=settings().max_examples // 3)
@given(text=texts(max_size=80))
def test_family_on_generated_text(family, text):
    hf.assert_same(*family_pair(family), text)


NAMES = st.sampled_from(
    ["<a>", "<a>b", "a>", "b<", "ab", "the", "<b>", "a b", "  ", " b", "1", "你好"]
)
FLAGS = st.sets(st.sampled_from(["special", "lstrip", "rstrip", "single_word", "normalized"]))
PARTS = NAMES | st.sampled_from([" ", "\n", "\u3000", "\x1c", "▁", "x", "_", "e\u0301", "<", "ﬁ"])


@settings(max_examples=settings().max_examples * 2)
@given(
    st.sampled_from(["gpt2", "prefix", "qwen", "nfkc", "llama3", *hf.CODEPOINT_FAMILIES]),
    st.dictionaries(NAMES, FLAGS.map(" ".join), min_size=1, max_size=3),
    st.lists(st.lists(PARTS, max_size=8).map("".join), min_size=4, max_size=8),
)
def test_added_tokens_with_any_flags(family, added, samples):
    content = hf.build(family, added.items())
    try:
        ours, theirs = hf.both(content)
    except ModelError:  # in these rare cases a `Model` cannot say what the file does
        assert family in hf.CODEPOINT_FAMILIES
        assert any("normalized" in flags for flags in added.values())
        return
    for text in [*samples, " ".join(added), "".join(added), "  ".join([*added, *added])]:
        hf.assert_same(ours, theirs, text, decoded=False)


def test_a_token_matches_in_whitespace_that_another_has_claimed():
    pair = hf.both(hf.build("gpt2", [("<a>", "rstrip"), ("  ", ""), (" b", "")]))
    hf.assert_same(*pair, "<a> b <a>   c", decoded=False)


_ALWAYS = hf.metaspace("always", split=True)
_PREPEND = {"normalizer": hf.CODEPOINT_FAMILIES["prepend"]["normalizer"], "pre_tokenizer": None}


def after_metaspace(step):
    return {"pre_tokenizer": hf.in_turn(hf.metaspace("never"), step)}


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"pre_tokenizer": hf.metaspace("never")}, "<0x41>"),
        ({"pre_tokenizer": hf.metaspace("first", split=True)}, "<s><0x41>"),
        ({"pre_tokenizer": hf.in_turn(_ALWAYS, hf.split(","))}, ",<0x41>"),
        (_PREPEND | {"added": [("<x>", "normalized")]}, "<x><0x41>"),
    ],
)
def test_a_file_that_takes_a_word_for_a_byte_token_is_refused(changes, text):
    content = hf.build("whole-words", **changes)
    theirs = tokenizers.Tokenizer.from_str(json.dumps(content))
    assert theirs.encode(text).tokens[-1] == "<0x41>"
    with pytest.raises(ModelError, match="ignore_merges with byte_fallback"):
        hf.load(content)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        _PREPEND,
        {"pre_tokenizer": hf.in_turn({"type": "WhitespaceSplit"}, _ALWAYS)},
        after_metaspace({"type": "Digits", "individual_digits": True}),
        after_metaspace({"type": "Whitespace"}),
        after_metaspace(hf.split(hf.PATTERNS["llama3"])),
    ],
)
def test_whole_words_load_if_none_can_spell_a_byte_token(changes):
    pair = hf.both(hf.build("whole-words", **changes))
    hf.assert_same(*pair, "<0x41><s><0x41> <0xAB>\n<0x41></s><0xAB>", decoded=False)


def test_an_edit_that_lets_a_word_spell_a_byte_token_is_not_exported(tmp_path):
    tok = hf.load(hf.build("whole-words")).with_config(add_prefix_space=False)
    with pytest.raises(ModelError, match="spells a byte token"):
        tok.export(tmp_path / "out", "huggingface")


def test_special_tokens_stay_text_unless_allowed():
    for family in ("gpt2", "qwen", "prepend"):
        ours, theirs = hf.both(hf.build(family, [("<s>", "special"), ("<x>", "")]))
        theirs.encode_special_tokens = True
        assert ours.encode("a<s> <x>b") == theirs.encode("a<s> <x>b").ids
        assert list(ours.special_tokens) == ["<s>"]


def test_a_normalized_token_decodes_with_the_space_that_it_took():
    ours, theirs = hf.both(hf.build("prepend", [("<new>", "normalized")]))
    hf.assert_same(ours, theirs, "a <new> b<new>")


@pytest.mark.parametrize(
    "repo",
    ["openai-community/gpt2", "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"],
)
@pytest.mark.filterwarnings("ignore:.*byte")  # SmolLM2 has no token for some bytes
def test_published_files(repo):
    theirs = tokenizers.Tokenizer.from_file(hf.hub_file(repo, "tokenizer.json"))
    ours = bpecore.from_hub(repo)
    assert not ours._model.normalizers
    assert all(flags < 8 for flags in ours._model.added.values())  # so the core runs it alone
    hf.assert_same(ours, theirs, hf.TEXT + "a  <mask> b<|im_end|><|endoftext|>")
    given(texts(ours))(lambda text: hf.assert_same(ours, theirs, text))()
    if "roberta" in repo:
        assert ours.encode("Hi there", bos=True, eos=True) == theirs.encode("Hi there").ids
    if "Smol" in repo:
        assert (ours.bos_id, ours.eos_id) == (1, 2)  # as tokenizer_config.json says


def test_merges_as_strings_and_a_repeated_merge():
    content = hf.build("gpt2")
    merges = [" ".join(pair) for pair in content["model"]["merges"]]
    content["model"]["merges"] = merges + merges[:40]
    hf.assert_same(*hf.both(content), hf.TEXT[:5000])


def test_added_ids_follow_hugging_face_with_a_warning():
    content = hf.build("gpt2")
    content["added_tokens"][1]["id"] = 900
    with pytest.warns(UserWarning, match="id 900, but Hugging Face numbers it 801"):
        hf.assert_same(*hf.both(content), "a</s>")


def test_a_template_gives_bos_and_eos():
    theirs = hf.both(hf.build("first", [("[A]", "special"), ("[Z]", "special")]))[1]
    theirs.post_processor = tokenizers.processors.TemplateProcessing(
        single="[A] $A [Z]", special_tokens=[("[A]", 800), ("[Z]", 801)]
    )
    ours = bpecore.load(theirs.to_str().encode())
    assert ours.encode("a b", bos=True, eos=True) == theirs.encode("a b").ids


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("gpt2", {"version": "3.0"}, "version '3.0'"),
        ("gpt2", {"pre_tokenizer": None}, "neither ByteLevel"),
        ("gpt2", hf.after_splits(hf.split("(a")), "cannot be translated"),
        ("gpt2", {"normalizer": {"type": "Nmt"}}, "Nmt"),
        ("gpt2", {"pre_tokenizer": {"type": "UnicodeScripts"}}, "UnicodeScripts"),
        ("gpt2", {"pre_tokenizer": hf.in_turn(*[hf.byte_level()] * 2)}, "after ByteLevel"),
        ("gpt2", {"model": {"continuing_subword_prefix": "# "}}, "continuing_subword_prefix"),
        ("gpt2", {"decoder": {"type": "WordPiece"}}, "WordPiece"),
        ("gpt2", {"post_processor": {"type": "Mystery"}}, "Mystery"),
        ("gpt2", {"model": {"dropout": 0.1}}, "dropout"),
        ("gpt2", {"model": {"end_of_word_suffix": "</w>"}}, "word suffix"),
        ("gpt2", {"model": {"type": "WordLevel"}}, "WordLevel"),
        ("gpt2", {"model": {"type": "Unigram"}}, "Unigram"),
        ("gpt2", {"model": {"merges": ["a nope"]}}, "unknown token 'nope'"),
        ("gpt2", {"model": {"merges": ["a b c", "d"]}}, "'a b c' is not two tokens"),
        ("gpt2", {"model": {"merges": ["~ ~"]}}, "merge"),
        ("gpt2", {"model": {"vocab": {"a": 0, "b": 0}}}, "duplicate id 0"),
        ("gpt2", {"model": {"vocab": {"a": 10**12}}}, "from 0 to 1,999,999"),
        ("gpt2", {"model": {"vocab": {"a": 0}, "merges": [], "unk_token": "a"}}, "unk_token"),
        ("gpt2", {"added": [("é", "")]}, "also spells other bytes"),
        ("first", {"pre_tokenizer": hf.metaspace("first") | {"replacement": "_"}}, "Metaspace"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, family, changes, cause):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(hf.build(family, **changes)))
    with pytest.raises(ModelError, match=f"tokenizer.json: .*{cause}"):
        bpecore.load(path)


@pytest.mark.parametrize("char", "\n\t")
def test_a_character_may_stand_in_the_place_of_its_byte_token(family_folder, char):
    content = json.loads((family_folder("llama2-json") / "tokenizer.json").read_bytes())
    vocab = content["model"]["vocab"]
    vocab[char] = vocab.pop(f"<0x{ord(char):02X}>")
    ours, theirs = hf.both(content)
    assert vocab[char] in ours.encode("up\ndown\tover")
    for text in ["up\ndown\tover", "\n\t🦊\n\t", *hf.AWKWARD]:
        hf.assert_same(ours, theirs, text)
