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


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"user_defined_symbols": ["<u>", "<u>+"]}, "user-defined symbols"),
        ({"normalization_rule_name": "nmt_nfkc", "remove_extra_whitespaces": True}, "marks"),
    ],
)
def test_corners_warn_and_agree_elsewhere(tmp_path, options, limit):
    tok = train(**options)
    with pytest.warns(UserWarning, match=limit):
        tok.export(tmp_path, "huggingface")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in [hf.TEXT[:5000], "<u>a <u>+ b<u><u>", " Ａ  ﬁ\n"]:
        assert theirs.encode(text).ids == tok.encode(text)


def test_odd_vocabularies_warn_or_are_refused(tmp_path):
    model = train()._model
    i = model.tokens.index(b"in")

    def export(**changes):
        Tokenizer(replace(model, **changes).to_bytes()).export(tmp_path / "out", "huggingface")

    with pytest.raises(ModelError, match="unused piece 'in'"):
        export(kinds=model.kinds[:i] + bytes([Kind.UNUSED]) + model.kinds[i + 1 :])
    with pytest.raises(ModelError, match="treat_whitespace_as_suffix"):
        export(trainer_spec={**model.trainer_spec, "treat_whitespace_as_suffix": True})
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="equal scores"):
        export(scores=[0.0] * len(model.scores))
    with pytest.warns(UserWarning, match="'☃' is in a token"):
        export(tokens=[*model.tokens[:i], "a☃".encode(), *model.tokens[i + 1 :]])
