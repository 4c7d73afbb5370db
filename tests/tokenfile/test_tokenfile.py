"""Token files hold what `encode` gives, and are whole or absent."""

import json
import os
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import zoo
from containers import as_jsonl, as_text, every_container

import bpecore
from bpecore import CorpusError, encode_files
from bpecore.corpus import read_options
from bpecore.tokenfile import writer
from bpecore.tokenfile.reader import read_documents


@pytest.fixture(scope="module", params=["codepoint", "byte"])
def tok(request, prose):
    specials = ["<|endoftext|>"]
    return bpecore.train(texts=[prose], vocab_size=700, mode=request.param, special_tokens=specials)


@pytest.fixture(scope="module")
def lines(prose):
    return [*prose[:20_000].split("\n"), "héllo 안녕 🦊 <|endoftext|> ▁"]


@pytest.fixture
def source(lines, tmp_path):
    (path := tmp_path / "corpus.txt").write_text(as_text(lines), "utf-8")
    return path


def stored(path, dtype="uint16"):
    ids = np.load(path) if path.suffix == ".npy" else np.fromfile(path, dtype)
    offsets = np.fromfile(f"{path}.offsets", "uint64").tolist()
    assert ids.dtype == dtype and offsets[0] == 0 and offsets[-1] == len(ids)
    return [ids[start:end].tolist() for start, end in pairwise(offsets)]


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("t.bin", None, {}),
        ("t.npy", None, {"eos": True, "allowed_special": "all"}),
        ("t.BIN", "uint32", {"bos": True, "allowed_special": {"<|endoftext|>"}}),
        ("t.npy", np.uint32, {"bos": True, "eos": True, "lossless": True}),
    ],
)
def test_a_file_holds_each_documents_ids(tok, lines, source, name, dtype, options):
    output = source.with_name(name)
    done = encode_files(tok, source, output, dtype=dtype, document="line", **options)
    expected = [tok.encode(line, **options) for line in lines]
    assert stored(output, done.dtype) == expected
    assert [list(ids) for ids in read_documents(str(output), tok)] == expected
    assert done.dtype == ("uint32" if dtype else "uint16")
    assert (done.documents, done.tokens) == (len(lines), sum(map(len, expected)))


@pytest.mark.filterwarnings("ignore:document=.* is for plain text")
def test_every_container_gives_the_same_file(tok, lines, tmp_path):
    expected = [tok.encode(line, eos=True) for line in lines[-50:]]
    for name, data in every_container(lines[-50:]).items():
        (tmp_path / name).write_bytes(data)
        encode_files(tok, tmp_path / name, tmp_path / "t.bin", eos=True, document="line")
        assert stored(tmp_path / "t.bin") == expected, name


@pytest.mark.parametrize("document", ["line", "file"])
@pytest.mark.parametrize(("threads", "size"), [(1, 64), (4, 300)])
def test_cutting_documents_changes_no_id(tok, lines, source, monkeypatch, document, threads, size):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", size)
    text = f"{' '.join(lines)}\n{as_text(lines[-99:])}"
    source.write_text(text, "utf-8", newline="\r\n")
    options = {"bos": True, "eos": True, "allowed_special": "all"}
    texts = [text] if document == "file" else text.split("\n")[:-1]
    expected = [tok.encode(text, **options) for text in texts] * 2
    options |= {"document": document, "threads": threads}
    encode_files(tok, [source, source], file := source.with_name("t.bin"), **options)
    assert stored(file) == expected

    folder = source.with_name("shards")
    done = encode_files(tok, [source, source], folder, shard_size=3000, **options)
    assert len(done.paths) > 12 and done.documents == len(expected)
    assert b"".join(Path(path).read_bytes() for path in done.paths) == file.read_bytes()
    assert [list(ids) for ids in read_documents(str(folder), tok)] == expected


@pytest.mark.parametrize("name", zoo.NAMES)
def test_every_kind_of_model_is_cut_exactly(name, lines, source, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 300)
    tok = zoo.get(name)
    encode_files(tok, source, folder := source.with_name("out"), shard_size=5000, document="file")
    (ids,) = read_documents(str(folder), tok)
    assert list(ids) == tok.encode(as_text(lines))


@pytest.mark.parametrize("output", ["t.bin", "t.npy", "shards"])
def test_a_plain_file_is_one_document(tok, lines, source, output):
    done = encode_files(tok, source, output := str(source.with_name(output)))
    assert done.documents == 1
    assert [list(ids) for ids in read_documents(output, tok)] == [tok.encode(as_text(lines))]


def test_gemma_keeps_the_line_feeds_of_code(family_folder, tmp_path):
    (source := tmp_path / "x.py").write_bytes(b"def f(x):\n    return x\n")
    encode_files(bpecore.load(family_folder("gemma3")), source, tmp_path / "x.bin")
    expected = [2063, 517, 236769, 236781, 1473, 107, 140, 2060, 1123, 107]
    assert stored(tmp_path / "x.bin", "uint32") == [expected]


def test_wide_ids_get_a_wide_type_and_refuse_a_narrow_one(tok, source):
    names = [f"<{i}>" for i in range(65_537 - tok.vocab_size)]
    output = source.with_name("t.bin")
    source.write_text(names[-2] + names[-1])
    wide = tok.with_special_tokens(names)
    with pytest.raises(ValueError, match="uint16 is too narrow for ids up to 65,536"):
        encode_files(wide, source, output, dtype="uint16")
    assert not output.exists()
    assert encode_files(wide, source, output, allowed_special="all").dtype == "uint32"
    assert stored(output, "uint32") == [[65_535, 65_536]]
    encode_files(tok.with_special_tokens(names[:-1]), source, output, allowed_special="all")
    assert stored(output)[0][0] == 65_535


def test_a_rerun_keeps_only_shards_that_are_complete_and_current(tok, lines, tmp_path):
    for i in range(4):
        (tmp_path / f"{i}.jsonl").write_text(as_jsonl(lines[i::4]))
    folder = tmp_path / "shards"  # inside the corpus, where it must not be read back

    def run(tok=tok, **options):
        return encode_files(tok, tmp_path, folder, **{"shard_size": 12_000, **options})

    first = run()
    assert (len(first.paths), first.reused) == (4, 0)
    index = json.loads((folder / "shards.json").read_text())
    assert sum(shard["tokens"] for shard in index["shards"]) == first.tokens == index["tokens"]
    shards = [stored(Path(path)) for path in first.paths]
    inode = os.stat(first.paths[3]).st_ino
    assert run(threads=3).reused == 4

    os.unlink(first.paths[0])
    os.truncate(first.paths[1], 10)
    (folder / ".shard-00002.bin.receipt").write_text("{")
    (folder / ".shard-00002.bin.0123abcd.partial").touch()
    again = run()
    assert (again.reused, again.tokens, again.documents) == (1, first.tokens, len(lines))
    assert [stored(Path(path)) for path in again.paths] == shards
    assert os.stat(first.paths[3]).st_ino == inode and not list(folder.glob("*.partial"))

    edited = tmp_path / "2.jsonl"
    before = edited.stat()
    edited.write_text(edited.read_text().replace("the", "eht"))
    if os.name == "posix":  # on Windows only the time of modification shows the change
        os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run().reused == 3
    for change in ({"eos": True}, {"dtype": "uint32"}, {"tok": tok.shrink(600)}):
        assert run(**change).reused == 0
        run()

    (folder / ".notes").write_text("mine")
    run(shard_size=10**6)
    assert {path.name for path in folder.iterdir()} == {
        *("shard-00000.bin", "shard-00000.bin.offsets", ".shard-00000.bin.receipt"),
        *("shards.json", ".notes"),
    }


def test_a_failure_leaves_the_older_files_whole(tok, source, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 1000)
    encode_files(tok, source, output := source.with_name("t.npy"))
    source.write_bytes(source.read_bytes() + b"\xff")
    before = content(source.parent)
    with pytest.raises(CorpusError):
        encode_files(tok, source, output, eos=True)
    assert content(source.parent) == before


@pytest.mark.parametrize("failing", [0, 1])
def test_a_disk_that_fills_at_the_last_moment_replaces_neither_file(
    tok, source, monkeypatch, failing
):
    encode_files(tok, source, output := source.with_name("t.bin"))
    before = content(source.parent)
    calls = iter(range(9))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"No space.*t\.bin"):
        encode_files(tok, source, output, eos=True)
    assert content(source.parent) == before


def test_an_error_on_the_writers_thread_is_not_lost(tok, source, monkeypatch):
    encode_files(tok, source, output := source.with_name("t.bin"))
    before, caller = content(source.parent), threading.current_thread()
    append = writer._Appender.append

    def fail_off_the_callers_thread(self, data):
        if threading.current_thread() is not caller:
            raise OSError(5, "Input/output error")
        return append(self, data)

    monkeypatch.setattr(writer._Appender, "append", fail_off_the_callers_thread)
    with pytest.raises(OSError, match=r"Input/output.*t\.bin"):
        encode_files(tok, source, output, eos=True, threads=2)
    assert content(source.parent) == before


def test_skipped_records_are_counted_also_in_kept_shards(tok, tmp_path):
    (source := tmp_path / "a.jsonl").write_text((as_jsonl(["good"]) + "bad\n") * 9)
    for reused in (False, True):
        with pytest.warns(UserWarning, match="skipped 9 bad records; the first: .*line 2"):
            done = encode_files(tok, source, tmp_path / "out", shard_size=99, skip_bad_records=True)
        assert (done.skipped, done.documents, bool(done.reused)) == (9, 9, reused)


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("corpus.txt", {}, r"must end in \.bin or \.npy"),
        ("t.bin", {"dtype": "uint8"}, "dtype must be"),
        ("t.bin", {"input_format": "tsv"}, "no weights"),
        ("t.bin", {"threads": 0}, "threads"),
        ("out", {"shard_size": 0}, "shard_size"),
    ],
)
def test_bad_options_are_refused_before_writing(tok, source, output, options, message):
    with pytest.raises(ValueError, match=message):
        encode_files(tok, source, source.with_name(output), **options)
    assert os.listdir(source.parent) == ["corpus.txt"]


def test_the_input_is_never_overwritten(tok, source):
    source = source.rename(source.with_name("corpus.bin"))
    for files in ([source], [source, __file__]):
        with pytest.raises(ValueError, match="also the input"):
            encode_files(tok, files, source)


@pytest.mark.parametrize("output", ["t.bin", "out"])
@pytest.mark.parametrize("data", ["", "\n\n"])
def test_an_empty_corpus_is_refused(tok, tmp_path, output, data):
    (source := tmp_path / "a.jsonl").write_text(data)
    with pytest.raises(CorpusError, match="empty"):
        encode_files(tok, source, tmp_path / output)
    assert not list(tmp_path.rglob("*.bin"))
