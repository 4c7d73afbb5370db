"""The configuration that travels with a tokenizer."""

import pickle
from dataclasses import replace

import pytest

import bpecore
from bpecore import ModelError
from bpecore.model import Model


@pytest.fixture(scope="module", params=["byte", "codepoint"])
def tok(request, prose):
    options = {"mode": request.param, "special_tokens": ["<|a|>", "<|b|>"]}
    return bpecore.train(texts=[prose[:20_000]], vocab_size=500, **options)


def test_the_model_file_holds_the_config_and_tells_damage(tok):
    config = {"chat_template": "{{ é }}\n", "model_max_length": 10**30}
    data = replace(Model.from_bytes(tok.to_bytes()), config=config).to_bytes()
    assert Model.from_bytes(data).config == config
    assert bpecore.load(data).encode("the text") == tok.encode("the text")
    with pytest.raises(ModelError, match="config is not a JSON object"):
        Model.from_bytes(data.replace(b'{"chat', b'["chat'))


def test_keys_set_ids_in_a_copy_and_survive_saving(tok):
    new = tok.with_config(eos_token="<|a|>", pad_token="<|b|>", bos_token=None, custom={"a": (1,)})
    a, b = tok.special_tokens["<|a|>"], tok.special_tokens["<|b|>"]
    for copy in new, bpecore.load(new.to_bytes()), pickle.loads(pickle.dumps(new)):
        assert (copy.bos_id, copy.eos_id, copy.pad_id) == (None, a, b)
        assert copy.encode("the", eos=True) == [*tok.encode("the"), a]
        assert copy.config["custom"] == {"a": [1]}
    assert (dict(tok.config), tok.pad_id) == ({}, None)
    assert tok.unk_id == (0 if tok.mode == "codepoint" else None)
    assert new.with_config(unk_token="<|a|>", pad_token=None).unk_id == a


def test_the_config_is_read_only(tok):
    new = tok.with_config(model_input_names=["input_ids"])
    with pytest.raises(TypeError):
        new.config["model_input_names"] = []
    new.config["model_input_names"].clear()
    assert new.config["model_input_names"] == ["input_ids"]


def test_a_trained_pad_token_is_the_pad_id():
    assert bpecore.train(texts=["a b"], vocab_size=263, pad_id=3).pad_id == 3


def test_an_ordinary_token_with_a_role_still_spells_text(tok):
    new = tok.with_config(pad_token="t")
    assert new.pad_id == tok.token_to_id("t")
    assert new.encode("the text t") == tok.encode("the text t")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"eos_token": "<|c|>"}, "not a token: add it first"),
        ({"eos_token": 2}, "must be a token's text"),
        ({"additional_special_tokens": "<|a|>"}, "must be a list"),
        ({"model_max_length": "8"}, "must be a number"),
        ({"add_bos_token": True, "bos_token": None}, "set bos_token too"),
        ({"added_tokens_decoder": {}}, "use with_tokens"),
        ({"anything": b"bytes"}, "only what JSON can"),
        ({"anything": "\ud800"}, "only what JSON can"),
    ],
)
def test_bad_keys(tok, keys, cause):
    with pytest.raises(ValueError, match=cause):
        tok.with_config(**keys)


def test_a_class_with_steps_of_its_own_warns(tok):
    with pytest.warns(UserWarning, match="GPT2Tokenizer builds its own steps"):
        tok.with_config(tokenizer_class="GPT2Tokenizer")


@pytest.mark.parametrize("edit", ["special", "tokens", "rename", "shrink", "shrink on", "extend"])
def test_the_config_travels_through_every_edit(tok, edit, prose, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text(prose[-20_000:], encoding="utf-8")
    keys = {"chat_template": "{{ x }}", "eos_token": "<|a|>", "pad_token": "<|b|>"}
    old = tok.with_config(**keys)
    new = {
        "special": lambda: old.with_special_tokens(["</s>"]),
        "tokens": lambda: old.with_tokens(["<tool>"]),
        "rename": lambda: old.rename({"<|a|>": "<|end|>"}),
        "shrink": lambda: old.shrink(400),
        "shrink on": lambda: old.shrink(400, on=[corpus]),
        "extend": lambda: bpecore.train([corpus], base=old, vocab_size=560),
    }[edit]()
    if edit == "rename":
        keys["eos_token"] = "<|end|>"
    assert new.config == keys
    assert [new.id_to_token(i) for i in (new.eos_id, new.pad_id)] == [keys["eos_token"], "<|b|>"]
