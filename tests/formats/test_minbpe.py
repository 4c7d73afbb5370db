"""minbpe's `.model` and `.vocab`."""

import hf_files as hf
import pytest

import bpecore
from bpecore import ModelError

FILE = b"minbpe v1\n\n1\n<|endoftext|> 300\n98 99\n97 98\n257 99\n10 255\n"


def test_reading_merges_by_list_and_writing_the_same_file(tmp_path):
    tok = bpecore.load(FILE)
    assert tok.encode("abc") == [97, 256]  # by rank it would be 258
    assert tok.special_tokens == {"<|endoftext|>": 300}
    hf.quietly(tok.export, tmp_path / "m.model", "minbpe")
    assert (tmp_path / "m.model").read_bytes() == FILE
    listing = (tmp_path / "m.vocab").read_text("utf-8").split("\n")
    assert listing[97] == "[a] 97"
    assert listing[258:260] == ["[ab][c] -> [abc] 258", "[\\u000a][�] -> [\\u000a�] 259"]


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", None])
def test_a_trained_model_comes_back(tmp_path, pattern):
    options = {"mode": "byte", "pattern": pattern, "special_tokens": ["<|a|>"]}
    tok = bpecore.train(texts=[hf.TEXT[-9000:]], vocab_size=400, **options)
    tok.export(tmp_path / "m.model", "minbpe")
    again = bpecore.load(tmp_path / "m.model")
    assert (again.merges, again.special_tokens) == (tok.merges, tok.special_tokens)
    assert again.encode(hf.TEXT) == tok.encode(hf.TEXT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FILE[:-2], "truncated"),
        (FILE[:12], "truncated"),
        (FILE.replace(b"v1", b"v2"), "minbpe v2"),
        (FILE + b"1 999\n", "line 9"),
        (FILE + b"-1 5\n", "line 9"),
        (FILE.replace(b"\n1\n", b"\n9\n"), "line 9"),
        (FILE.replace(b"300", b"256"), "taken"),
        (FILE.replace(b"v1\n", b"v1\n("), "not a valid regex"),
        (b"minbpe v1\n\n0\n" + b"".join(b"%d %d\n" % (i, i) for i in range(255, 320)), "64 MiB"),
    ],
    ids=range(9),
)
def test_damage_is_named(data, cause):
    with pytest.raises(ModelError, match=cause):
        bpecore.load(data)


def test_what_minbpe_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ModelError, match="id = byte"):
        hf.load(hf.build("gpt2")).export(tmp_path / "m.model", "minbpe")
    with pytest.raises(ModelError, match="whitespace"):
        bpecore.load(FILE).with_special_tokens(["a b"]).export(tmp_path / "m.model", "minbpe")
