"""An exported folder gives our ids in `transformers`, or the export says why it cannot."""

import json
from dataclasses import replace

import hf_files as hf
import pytest
import tokenizers
from hypothesis import given
from transformers import AutoTokenizer

import bpecore
from bpecore import ModelError, Tokenizer
from bpecore.model import Kind
from bpecore.testing import texts


def train(**options):
    return bpecore.train(texts=hf.TEXT.splitlines(keepends=True), vocab_size=700, **options)


def assert_exports(tok, folder, decoded=True):
    hf.quietly(tok.export, folder, "huggingface")
    assert json.loads((folder / "tokenizer.json").read_bytes())["version"] == "1.0"
    auto = AutoTokenizer.from_pretrained(folder)
    assert (auto.bos_token_id, auto.eos_token_id) == (tok.bos_id, tok.eos_id)
    for name, i in tok.special_tokens.items():
        assert auto.convert_tokens_to_ids(name) == i

    def check(text):
        ids = tok.encode(text)
        assert auto.encode(text, split_special_tokens=True) == ids
        assert not decoded or auto.decode(ids) == tok.decode(ids)

    for text in [hf.TEXT[-20_000:], *hf.AWKWARD]:
        check(text)
    given(texts(max_size=60))(check)()
    return auto


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_dummy_prefix": False},
        {"mode": "byte", "special_tokens": ["<|endoftext|>", "<｜é ▁｜>"]},
        {"mode": "byte", "pattern": "gpt2"},
        {"mode": "byte", "pattern": None},
        {"mode": "byte", "pattern": r"\w+|\d{1,2}+|\s+$"},
    ],
    ids=str,
)
def test_trained_models(tmp_path, options):
    tok = train(**options)
    assert_exports(tok, tmp_path / "new" / "folder")
    again = bpecore.load(tmp_path / "new" / "folder")
    assert again.encode(hf.TEXT) == tok.encode(hf.TEXT)
    assert tok.special_tokens.items() <= again.special_tokens.items()


@pytest.mark.parametrize("options", [{"byte_fallback": False}, {"remove_extra_whitespaces": True}])
def test_lossy_models(tmp_path, options):
    assert_exports(train(**options), tmp_path, decoded=False)


@pytest.mark.parametrize("name", ["llama2.model", "llama3.tiktoken"])
def test_published_models(tmp_path, published, name):
    tok = published(name)
    auto = assert_exports(tok, tmp_path)
    for text in [" việc soubor", *(" " * n + "x" for n in range(100))]:
        assert auto.encode(text) == tok.encode(text)
    with_bos = AutoTokenizer.from_pretrained(tmp_path, add_bos_token=True)
    assert with_bos.encode("Hi") == tok.encode("Hi", bos=True)


def test_ids_after_a_gap_stay(tmp_path):
    tok = train(mode="byte").with_special_tokens({"<a>": 705, "<b>": 720})
    assert assert_exports(tok, tmp_path).encode("<b><a>") == [720, 705]


@pytest.mark.parametrize("family", hf.FAMILIES)
def test_what_was_read_is_written_back(tmp_path, family):
    added = [("<s>", "special lstrip"), ("<n>", "normalized"), ("the", "single_word")]
    tok = hf.load(hf.build(family, added))
    hf.quietly(tok.export, tmp_path, "huggingface")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in [hf.TEXT[-6000:], *hf.AWKWARD, "a  <s> the other <n>b<n> <n>"]:
        hf.assert_same(tok, theirs, text, decoded="<s>" not in text and "the" not in text)


def refused(tok, folder, reason):
    """Check that the export is refused, and that it warns if told to go on."""
    with pytest.raises(ModelError, match=f"{reason}.*exact=False"):
        tok.export(folder, "huggingface")
    assert not folder.exists()
    with pytest.warns(UserWarning, match=reason):
        tok.export(folder, "huggingface", exact=False)
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def test_normalization_rules_are_inexact_only_at_marks(tmp_path):
    tok = train(normalization_rule_name="nmt_nfkc", remove_extra_whitespaces=True)
    theirs = refused(tok, tmp_path / "out", "combining marks")
    for text in [hf.TEXT[:5000], " Ａ  ﬁ\n"]:
        assert theirs.encode(text).ids == tok.encode(text)
    assert theirs.encode("ﬁ\u0301").ids != tok.encode("ﬁ\u0301")


@pytest.mark.parametrize("has_prefix", [True, False])
def test_user_defined_symbols(tmp_path, has_prefix):
    tok = train(user_defined_symbols=["<u>", "<u>+", "e▁t", "a b"], add_dummy_prefix=has_prefix)
    auto = assert_exports(tok, tmp_path)
    for text in ["<u>", "<u>a <u>+ b<u><u>", "<u><0x41><u>", "<0x41>", "see the a b"]:
        assert auto.encode(text) == tok.encode(text)


def test_odd_vocabularies_are_refused(tmp_path):
    model = train()._model
    i = model.tokens.index(b"in")

    def changed(**changes):
        return Tokenizer(replace(model, **changes).to_bytes())

    unused = changed(kinds=model.kinds[:i] + bytes([Kind.UNUSED]) + model.kinds[i + 1 :])
    with pytest.raises(ModelError, match="unused piece 'in'"):
        unused.export(tmp_path, "huggingface", exact=False)
    suffix = changed(trainer_spec={**model.trainer_spec, "treat_whitespace_as_suffix": True})
    with pytest.raises(ModelError, match="treat_whitespace_as_suffix"):
        suffix.export(tmp_path, "huggingface", exact=False)
    assert not list(tmp_path.iterdir())
    refused(changed(scores=[0.0] * len(model.scores)), tmp_path / "ties", "equal scores")
    stray = changed(tokens=[*model.tokens[:i], "a☃".encode(), *model.tokens[i + 1 :]])
    refused(stray, tmp_path / "stray", "'☃' is in a token")
    unbuilt = changed(tokens=[*model.tokens[:-1], b"qqq"]).with_tokens(["<u>"])
    theirs = refused(unbuilt, tmp_path / "unbuilt", "such as 'qqq'")
    assert theirs.encode("<u>qqq").ids != unbuilt.encode("<u>qqq")


@pytest.mark.parametrize("pattern", [r"(?:\w|)\d|\s", r"(?<=\b)\w+|\W", r"(?:\b)+\w|\W"])
def test_an_odd_pattern_works_or_is_refused(tmp_path, pattern):
    tok = bpecore.load(train(mode="byte", pattern=None).to_bytes(), pattern=[pattern])
    try:
        tok.export(tmp_path, "huggingface")
    except ModelError as error:
        assert "cannot be translated" in str(error)
    else:
        theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
        assert theirs.encode(hf.TEXT[-5000:]).ids == tok.encode(hf.TEXT[-5000:])
