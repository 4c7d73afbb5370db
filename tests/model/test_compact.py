"""The compact form of a `.model`: smaller, and the same tokenizer."""

import gzip
import pickle
from dataclasses import replace

import pytest
import zoo

import bpecore
from bpecore import ModelError
from bpecore.cli import main
from bpecore.model import Model, file_schema, protobuf

TEXT = "The cat  sat, ﬁ café 中文 12<s>\n"


@pytest.mark.parametrize("name", zoo.NAMES)
def test_it_opens_as_the_same_tokenizer(name):
    tok = zoo.get(name)
    data = tok.to_bytes(compact=True)
    assert len(data) < len(tok.to_bytes()) if tok.mode == "byte" else data == tok.to_bytes()
    opened = bpecore.load(data)
    assert opened.encode(TEXT, allowed_special="all") == tok.encode(TEXT, allowed_special="all")
    assert opened._model == tok._model
    assert opened == tok == pickle.loads(pickle.dumps(opened))
    assert opened.to_bytes(compact=True) == data


def test_it_holds_tokens_of_any_size_and_unused_ids():
    sizes = (127, 128, 255, 256, 16_383, 16_384, 1 << 20)
    tokens = [b"a", b"", *(bytes([n]) * size for n, size in enumerate(sizes))]
    kinds = bytes([1, 5] + [1] * len(sizes))
    model = Model(
        mode="byte", tokens=tokens, kinds=kinds, merges=[], unknown_fields=b"\xe0\x12\x07"
    )
    tok = bpecore.load(model.to_bytes())
    opened = bpecore.load(tok.to_bytes(compact=True))
    assert [opened.token_bytes(i) for i in range(2, len(tokens))] == tokens[2:]
    assert opened == tok


def test_a_reader_of_version_1_is_told_to_upgrade():
    assert zoo.get("ranks").to_bytes(compact=True).startswith(b"\xc0\x0c\x02")  # field 200 is 2


@pytest.mark.parametrize(
    "sizes",
    [b"\1", b"\1\1\0", b"\1\x81", b"\1\2", b"\1" + b"\x81\x80\x80\x80\x10", b"\1" + b"\xff" * 11],
    ids=["few", "many", "unfinished", "long", "past 32 bits", "endless"],
)
def test_sizes_that_do_not_match_are_refused(sizes):
    tok = bpecore.load(Model(mode="byte", tokens=[b"a", b"b"], kinds=b"\1\1").to_bytes())
    message = protobuf.parse(tok.to_bytes(compact=True), file_schema.MODEL)
    assert message["compact_sizes"] == b"\1\1"
    with pytest.raises(ModelError, match="sizes do not match"):
        bpecore.load(protobuf.serialize(message | {"compact_sizes": sizes}, file_schema.MODEL))


def test_an_edit_starts_from_it():
    tok = zoo.get("ranks")
    opened = bpecore.load(tok.to_bytes(compact=True), special_tokens=["<new>"])
    assert opened == tok.with_special_tokens(["<new>"])


def test_convert_writes_it(tmp_path, capsys):
    tok = bpecore.Tokenizer(replace(zoo.get("gpt2")._model, config={"a": 1}).to_bytes())
    tok.save(source := tmp_path / "in.model")
    assert main(["convert", "--compact", str(source), str(tmp_path / "out.model")]) == 0
    assert (tmp_path / "out.model").read_bytes() == tok.to_bytes(compact=True)
    assert bpecore.load(tmp_path / "out.model").config == {"a": 1}
    assert main(["convert", "--compact", str(source), str(tmp_path / "out.tiktoken")]) != 0
    assert "--compact is a form of .model" in capsys.readouterr().err


def test_o200k_is_at_most_1100_kb_gzipped(published):
    tok = published("o200k_base.tiktoken")
    sizes = [len(gzip.compress(tok.to_bytes(compact=compact), 6)) for compact in (True, False)]
    print("bytes of gzipped o200k, compact and not:", *sizes)
    assert sizes[0] <= 1_100_000
