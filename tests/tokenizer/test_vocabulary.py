"""Looking tokens up, and the tokens that have a role."""

from dataclasses import replace

import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st

import bpecore
from bpecore.model import Joining, Kind, Model, alphabet, configuration

FAMILIES = ["gemma3", "llama3.1", "neox", "phi-3-mini", "qwen3", "internlm2"]


def slow_spellings(tok):
    model, specials = tok._model, set(tok.special_tokens.values())
    return [
        alphabet.spell(token)
        if tok.mode == "byte" and kind == Kind.NORMAL and i not in specials
        else token.decode(errors="replace")
        for i, (token, kind) in enumerate(zip(model.tokens, model.kinds, strict=True))
    ]


@pytest.mark.parametrize("name", zoo.NAMES)
def test_spellings_are_the_files_and_lead_back_to_their_ids(name):
    tok = zoo.get(name).with_tokens(["é x", "Ġq"])
    for _ in range(2):  # the second time they are kept
        assert list(map(tok.id_to_token, range(tok.vocab_size))) == slow_spellings(tok)
    assert list(map(tok.token_to_id, slow_spellings(tok))) == list(range(tok.vocab_size))


@pytest.mark.parametrize("name", ["gpt2", "llama"])
@given(st.text(st.characters(max_codepoint=0x200) | st.sampled_from("▁Ġ t\ud800🦊"), max_size=2))
def test_no_other_spelling_has_an_id(name, text):
    tok = zoo.get(name)
    spellings = slow_spellings(tok)
    assert tok.token_to_id(text) == (spellings.index(text) if text in spellings else None)


def test_a_special_token_may_have_the_bytes_of_an_ordinary_one():
    kinds = bytes([Kind.NORMAL, Kind.CONTROL])
    tok = bpecore.Tokenizer(Model(mode="byte", tokens=[b" ", b" "], kinds=kinds).to_bytes())
    assert (tok.token_to_id("Ġ"), tok.token_to_id(" ")) == (0, 1)


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize(
    "joining", [Joining.PLAIN, Joining.VERBATIM, Joining.SPACES, Joining.SUFFIX]
)
def test_token_bytes_is_what_decode_gives_under_every_decoder(joining, escapes):
    model = Model(
        mode="codepoint",
        tokens=[text.encode() for text in ["<unk>", "x", "▁a", "b</w>", "c▁"]],
        kinds=bytes([Kind.UNKNOWN, *[Kind.NORMAL] * 4]),
        scores=[0.0] * 5,
        merges=[],
        joining=joining,
        word_suffix="</w>",
        normalizer_spec={"escape_whitespaces": escapes, "add_dummy_prefix": False},
    )
    tok, ids = bpecore.Tokenizer(model.to_bytes()), [2, 3, 4, 0, 3, 1]
    assert tok.decode_bytes([1, *ids]) == b"x" + b"".join(map(tok.token_bytes, ids))


@pytest.mark.parametrize("name", zoo.NAMES)
def test_token_bytes_join_to_the_middle_of_a_text(name):
    tok = zoo.get(name)
    first, ids = tok.encode("the"), [*range(tok.vocab_size), *tok.encode("the")]
    assert tok.decode_bytes(first + ids) == tok.decode_bytes(first) + b"".join(
        map(tok.token_bytes, ids)
    )


def assert_roles_need_no_parsing(tok, monkeypatch):
    model = tok._model
    expected = [configuration.role_id(model, key) for key in ("pad_token", "unk_token")]
    with monkeypatch.context() as patch:
        patch.delattr(Model, "from_bytes")
        fresh = bpecore.Tokenizer(tok._core.data)
        assert [fresh.pad_id, fresh.unk_id, fresh.config] == [*expected, model.config]


def test_roles_and_the_configuration_are_read_without_parsing_the_model(monkeypatch):
    padded = zoo.get("llama").with_special_tokens(["<pad>"])
    settings = {"padding": {"pad_token": "<|end|>"}}
    for tok in [
        *map(zoo.get, zoo.NAMES),
        padded,
        padded.with_config(pad_token=None, unk_token="</s>"),
        bpecore.Tokenizer(replace(padded._model, export_settings=settings).to_bytes()),
        bpecore.train(
            texts=["a b"], vocab_size=263, pad_id=3, pad_piece="[P]", hard_vocab_limit=False
        ),
    ]:
        assert_roles_need_no_parsing(tok, monkeypatch)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_roles_of_published_models(name, family_folder, monkeypatch):
    assert_roles_need_no_parsing(bpecore.load(family_folder(name)), monkeypatch)
