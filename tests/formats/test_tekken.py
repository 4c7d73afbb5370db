"""tekken.json, against mistral-common."""

from importlib.resources import files

import hf_files as hf
import pytest
from hypothesis import given
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from small_files import tekken

import bpecore
from bpecore import ModelError
from bpecore.testing import texts


def test_the_published_file():
    path = files("mistral_common") / "data" / "tekken_240911.json"
    ours, theirs = bpecore.load(path), Tekkenizer.from_file(path)
    assert ours.vocab_size == theirs.n_words
    assert ours.special_tokens == {theirs.id_to_piece(i): i for i in range(1000)}

    def check(text):
        ids = theirs.encode(text, bos=True, eos=True)
        assert ours.encode(text, bos=True, eos=True) == ids
        assert ours.decode(ids, skip_special=True) == theirs.decode(ids)

    check(hf.TEXT + "[INST]")
    given(texts())(check)()


def test_named_specials_and_unused_entries():
    tok = hf.load(tekken())
    assert tok.special_tokens == {"<unk>": 0, "<s>": 1, "<SPECIAL_2>": 2}
    assert tok.encode("abc", bos=True) == [1, 3 + 256, 3 + ord("c")]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda c: c["config"].update(default_vocab_size=999), "asks for 996 tokens"),
        (lambda c: c["config"].update(default_num_special_tokens=10**10), "1,999,999"),
        (lambda c: c["vocab"][7].update(rank=6), "must have rank 7"),
        (lambda c: c["vocab"][7].update(token_bytes="*"), "base64"),
        (lambda c: c.pop("special_tokens"), "must list its special_tokens"),
    ],
)
def test_damage_is_named(damage, cause):
    damage(content := tekken())
    with pytest.raises(ModelError, match=cause):
        hf.load(content)
