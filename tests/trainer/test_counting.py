"""A model depends on the documents alone: not on their container, the threads or the blocks."""

import sqlite3
import threading
from collections import Counter

import pytest
from containers import as_jsonl, as_text, every_container

import bpecore
from bpecore import CorpusError
from bpecore.corpus import read_options

both_modes = pytest.mark.parametrize("mode", ["codepoint", "byte"])


def model(*files, **options):
    return bpecore.train(*files, vocab_size=600, hard_vocab_limit=False, **options).to_bytes()


@pytest.fixture(scope="module")
def lines(prose):
    return [*prose[:20_000].split("\n"), "héllo 안녕 🦊"]


@both_modes
@pytest.mark.filterwarnings("ignore:document=.* is for plain text")
def test_every_container_gives_the_same_model(mode, lines, tmp_path):
    expected = model(texts=lines, mode=mode)
    for name, data in every_container(lines).items():
        (tmp_path / name).write_bytes(data)
        assert model(tmp_path / name, mode=mode, document="line") == expected, name


@both_modes
@pytest.mark.parametrize("separator", ["\n", " "], ids=["lines", "one-line"])
def test_threads_and_blocks_change_nothing(mode, separator, lines, tmp_path, monkeypatch):
    text = separator.join(lines)
    (path := tmp_path / "a.txt").write_text(text, "utf-8")
    by_line = model(texts=text.split("\n"), mode=mode, threads=1)
    whole = model(texts=[text], mode=mode, threads=1)
    for threads, size in [(1, 50), (2, 333), (8, 50)]:
        monkeypatch.setattr(read_options, "BLOCK_SIZE", size)
        assert model(path, mode=mode, threads=threads, document="line") == by_line
        assert model(path, mode=mode, threads=threads, document="file") == whole
        assert model(texts=iter([text.encode()]), mode=mode, threads=threads) == whole


@both_modes
def test_counts_and_tsv_equal_repeated_texts(mode, lines, tmp_path):
    counts = Counter(" ".join(lines).split())
    (path := tmp_path / "a.tsv").write_text(
        as_text(f"{w}\t{n}" for w, n in counts.items()), "utf-8"
    )
    expected = model(texts=counts.elements(), mode=mode)
    assert model(counts={**counts, "never seen": 0}, mode=mode) == expected
    assert model(path, input_format="tsv", mode=mode) == expected


def test_a_codepoint_model_learns_newlines_from_files_and_records(tmp_path):
    code = "if a:\n    b\n" * 50
    (tmp_path / "a.py").write_text(code)
    (tmp_path / "a.jsonl").write_text(as_jsonl([code]))
    learned = model(tmp_path / "a.py", document="file", byte_fallback=False)
    assert learned == model(tmp_path / "a.jsonl", byte_fallback=False)
    tok = bpecore.load(learned)
    assert tok.decode(tok.encode(code)) == code


def test_texts_are_read_by_the_calling_thread_and_no_thread_stays(lines, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 100)
    database = sqlite3.connect(":memory:")  # refuses use from another thread
    database.execute("create table lines (text)")
    database.executemany("insert into lines values (?)", zip(lines))
    before = set(threading.enumerate())
    rows = (text for (text,) in database.execute("select text from lines"))
    assert model(texts=rows, threads=4) == model(texts=lines)
    assert set(threading.enumerate()) <= before
    database.close()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ({}, ValueError, "exactly one"),
        ({"texts": ["a"], "counts": {"a": 1}}, ValueError, "exactly one"),
        ({"files": __file__, "texts": ["a"]}, ValueError, "exactly one"),
        ({"texts": "one text"}, TypeError, r"texts=\[text\]"),
        ({"texts": ["a", None]}, TypeError, "not NoneType"),
        ({"texts": []}, CorpusError, "empty"),
        ({"texts": ["", ""]}, CorpusError, "empty"),
        ({"counts": ["a"]}, TypeError, "map each text"),
        ({"counts": {"a": -1}}, ValueError, "weight of 'a'"),
        ({"counts": {"a": 1.5}}, ValueError, "weight of 'a'"),
        ({"counts": {"a": 2**63 + 1}}, ValueError, "weight of 'a'"),
    ],
)
def test_a_wrong_source_is_named(source, error, message):
    with pytest.raises(error, match=message):
        model(**source)


def test_an_empty_corpus_says_what_was_skipped(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(as_jsonl(["a", "b"], "body"))
    with pytest.raises(CorpusError, match=r"empty: skipped 2 bad records.*'body'"):
        model(path, skip_bad_records=True)
    path.write_text("\n\n")
    with pytest.raises(CorpusError, match="empty"):
        model(path, input_format="text")
