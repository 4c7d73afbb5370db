"""Megatron-LM's `.idx`, read here by the layout that its `IndexedDataset` expects."""

import os
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from bpecore import encode_files
from bpecore.cli import main
from bpecore.tokenfile import writer


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sequences(token_file):
    """Return the type of the ids, and each document's."""
    data = Path(token_file).with_suffix(".idx").read_bytes()
    assert data[:17] == b"MMIDIDX\0\0\1\0\0\0\0\0\0\0"
    dtype = {4: "int32", 8: "uint16"}[data[17]]
    count, edges = struct.unpack("<QQ", data[18:34])
    lengths = np.frombuffer(data, "int32", count, 34)
    starts = np.frombuffer(data, "int64", count, 34 + 4 * count)
    assert np.frombuffer(data[34 + 12 * count :], "int64").tolist() == list(range(edges))
    assert edges == count + 1
    ids = Path(token_file).read_bytes()
    places = zip(lengths, starts, strict=True)
    return dtype, [np.frombuffer(ids, dtype, size, start).tolist() for size, start in places]


@pytest.mark.parametrize(("size", "dtype"), [(65_499, "uint16"), (65_500, "int32")])
def test_the_type_is_the_one_that_megatron_chooses(small, size, dtype, monkeypatch):
    monkeypatch.setattr(writer, "_IDX_STEP", 2)
    tok = small.with_special_tokens([f"<{i}>" for i in range(size - small.vocab_size)])
    texts = ["one", "", "two <65000> three", "four", "five"]
    encode_files(tok, texts=texts, output="v1.0.bin", index="megatron", allowed_special="all")
    assert sequences("v1.0.bin") == (dtype, list(tok.encode_batch(texts, allowed_special="all")))


@pytest.mark.parametrize("output", ["t.bin", "out"])
@pytest.mark.parametrize("workers", [False, True])
def test_every_document_is_whole_in_one_file(small, prose, output, workers):
    lines = [prose[i : i + 30_000].replace("\n", " ") for i in range(0, 150_000, 30_000)]
    Path("a.txt").write_text("\n".join(lines), "utf-8")
    options = {"shard_size": 9000} if output == "out" else {}
    with ThreadPoolExecutor(2) as pool:
        options |= {"executor": pool if workers else None, "index": "megatron", "eos": True}
        done = encode_files(small, "a.txt", output, document="line", **options)
    found = [ids for path in done.paths for ids in sequences(path)[1]]
    assert found == list(small.encode_batch(lines, eos=True))
    assert len(done.paths) == (5 if output == "out" else 1)


@pytest.mark.parametrize(("output", "index"), [("t.bin", "t.idx"), ("out", "out/shard-00000.idx")])
def test_an_index_goes_with_the_ids_that_it_describes(small, output, index):
    small.save("my.model")
    Path("a.txt").write_text("some text")
    assert main(["encode", "my.model", "a.txt", "-o", output, "--index=megatron"]) == 0
    assert os.path.exists(index)
    assert main(["encode", "my.model", "a.txt", "-o", output, "--eos"]) == 0
    assert not os.path.exists(index)


def test_the_users_own_index_is_never_removed(small):
    for output in ("t.bin", "out"):
        encode_files(small, texts=["old"], output=output)
    for index in ("t.idx", "out/shard-00000.idx"):
        Path(index).write_text("mine")
    with pytest.raises(ValueError, match=r"t\.idx would not describe"):
        encode_files(small, texts=["new"], output="t.bin")
    encode_files(small, texts=["new"], output="out")
    with pytest.raises(ValueError, match="bpecore did not write it"):
        encode_files(small, texts=["new"], output="out", index="megatron")
    assert Path("t.idx").read_text() == Path("out/shard-00000.idx").read_text() == "mine"
