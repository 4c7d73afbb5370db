"""`encode_files(texts=...)` writes what the same documents give from a file."""

import os
from pathlib import Path

import pytest
from containers import as_jsonl

from bpecore import CorpusError, encode_files
from bpecore.corpus import read_options
from bpecore.tokenfile.reader import read_documents


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def texts(prose):
    return ["", *prose[:9000].split("\n\n"), prose[:5000], "", "안녕 🦊"]


@pytest.mark.parametrize("name", ["t.bin", "t.npy"])
def test_texts_give_the_file_that_records_give(small, texts, name):
    Path("a.jsonl").write_text(as_jsonl(texts))
    expected = encode_files(small, "a.jsonl", f"a{name}", eos=True)
    done = encode_files(small, texts=iter(texts), output=name, eos=True)
    assert (done.tokens, done.documents) == (expected.tokens, len(texts))
    for file in (name, f"{name}.offsets"):
        assert Path(file).read_bytes() == Path(f"a{file}").read_bytes()


@pytest.mark.parametrize("block_size", [300, 1 << 19])
@pytest.mark.parametrize("size", [1, 700, 10**6])
def test_a_shard_ends_with_the_text_that_fills_it(small, texts, size, block_size, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", block_size)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    texts = texts[-12:]
    expected, filled = [], size
    for text in texts:
        if filled >= size:
            expected.append([])
            filled = 0
        expected[-1].append(small.encode(text, eos=True))
        filled += len(text.encode())
    done = encode_files(small, texts=iter(texts), output="out", shard_size=size, eos=True)
    assert [list(map(list, read_documents(path, small))) for path in done.paths] == expected
    assert len(list(read_documents("out", small))) == len(texts)


@pytest.mark.parametrize("output", ["t.bin", "out"])
def test_an_iterable_that_fails_or_is_empty_leaves_the_old_output(small, output):
    def failing():
        yield "new"
        raise ConnectionError(104, "the database went away")

    encode_files(small, texts=["old"], output=output)
    before = sorted(Path().rglob("*"))
    with pytest.raises(ConnectionError, match=r"went away$"):
        encode_files(small, texts=failing(), output=output)
    with pytest.raises(CorpusError, match="empty"):
        encode_files(small, texts=[], output=output)
    assert [small.decode(ids) for ids in read_documents(output, small)] == ["old"]
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"files": "a.txt"}, TypeError, "either files or texts"),
        ({"texts": None}, TypeError, "either files or texts"),
        ({"output": None}, TypeError, "name the output"),
        ({"texts": "one text"}, TypeError, "one text"),
        ({"field": "body"}, ValueError, "field is for reading files"),
        ({"document": "line"}, ValueError, "document is for"),
        ({"encoding": "cp1252"}, ValueError, "encoding is for"),
        ({"input_format": "jsonl"}, ValueError, "input_format is for"),
        ({"skip_bad_records": True}, ValueError, "skip_bad_records is for"),
        ({"shard_size": 1000}, ValueError, "is for a folder"),
        ({"progress": "no"}, TypeError, "progress"),
        ({"index": "nemo"}, ValueError, "index must be"),
        ({"index": "megatron", "output": "t.npy"}, ValueError, r"end in \.bin"),
    ],
)
def test_an_argument_that_cannot_be_used_is_refused(small, options, error, message):
    with pytest.raises(error, match=message):
        encode_files(small, **{"texts": ["a"], "output": "t.bin", **options})
    assert not os.listdir()
