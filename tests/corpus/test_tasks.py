"""Reading several files at once changes no result, no message and no count."""

import gzip
import os
import threading

import pyarrow
import pytest
from containers import as_jsonl, as_parquet

import bpecore
from bpecore import corpus
from bpecore.analysis import audit
from bpecore.corpus import read_options, tasks
from bpecore.errors import CorpusError

# Many pairs tie, so the model shows in which order the words were met.
TEXTS = [f"{chr(0x400 + i)}{chr(0x500 - i)} word{i % 7} é" for i in range(160)]
OPTIONS = {"vocab_size": 500, "mode": "byte"}


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(tasks, "_SMALLEST_TASK", 1)
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 100)


@pytest.fixture(scope="module")
def tok():
    return bpecore.train(texts=TEXTS, **OPTIONS)


@pytest.fixture(params=["gzip", "parquet"])
def source(request, save, tmp_path):
    if request.param == "parquet":
        return save("in/a.parquet", as_parquet(TEXTS, row_group_size=9))
    for i in range(8):
        save(f"in/{i}.jsonl.gz", gzip.compress(as_jsonl(TEXTS[20 * i : 20 * i + 20]).encode()))
    return tmp_path / "in"


def test_the_model_and_the_ids_are_those_of_one_reader(tok, source, tmp_path):
    assert len(corpus.Corpus(corpus.find(source), corpus.Reading(), 8).plan(None)) >= 8
    assert bpecore.train(source, threads=8, **OPTIONS).to_bytes() == tok.to_bytes()
    batch = tok.encode_batch(TEXTS)
    bpecore.encode_files(tok, source, tmp_path / "t.bin", threads=8, dtype="uint32")
    assert (tmp_path / "t.bin").read_bytes() == batch.ids.tobytes()
    assert (tmp_path / "t.bin.offsets").read_bytes() == batch.offsets.tobytes()
    assert sorted(os.listdir(tmp_path)) == ["in", "t.bin", "t.bin.offsets"]
    for size in (700, 1 << 20):
        options = {"threads": 8, "dtype": "uint32", "shard_size": size}
        done = bpecore.encode_files(tok, source, tmp_path / "shards", **options)
        assert (
            b"".join((tmp_path / path).read_bytes() for path in done.paths) == batch.ids.tobytes()
        )


def test_files_are_read_at_the_same_time(source):
    whole = corpus.Corpus(corpus.find(source), corpus.Reading(), 4)
    meeting = threading.Barrier(4, timeout=30)
    arrivals = whole.run(lambda _: meeting.wait(), whole.plan(None)[:4], [()] * 4)
    assert sorted(arrivals) == [0, 1, 2, 3]


def test_the_first_fault_is_reported_and_all_are_counted(tok, save, tmp_path):
    for i in range(8):
        lines = as_jsonl(TEXTS[: 160 if i == 2 else 3]) + ("[]\n" if i >= 2 else "")
        save(f"in/{i}.jsonl.gz", gzip.compress(lines.encode()))
    before = set(threading.enumerate())
    for run in (
        lambda **more: bpecore.train(tmp_path / "in", threads=8, **OPTIONS, **more),
        lambda **more: bpecore.encode_files(
            tok, tmp_path / "in", tmp_path / "t.bin", threads=8, **more
        ),
    ):
        with pytest.raises(CorpusError, match=r"2\.jsonl\.gz, line 161"):
            run()
        assert os.listdir(tmp_path) == ["in"]
        with pytest.warns(UserWarning, match=r"skipped 6 bad records; .*2\.jsonl\.gz, line 161"):
            run(skip_bad_records=True)
    assert set(threading.enumerate()) <= before


def test_closing_stops_the_tasks_that_run(source):
    whole = corpus.Corpus(corpus.find(source), corpus.Reading(), 4)
    started, ended = threading.Event(), threading.Event()

    def work(task, index):
        if index == 0:
            return started.wait(30)
        started.set()
        try:
            while not ended.wait(0.001):
                task.on_read(1)
        finally:
            ended.set()

    results = whole.run(work, whole.plan(None)[:2], [(0,), (1,)])
    assert next(results)
    results.close()
    assert ended.is_set()


@pytest.mark.parametrize("kind", [pyarrow.string(), pyarrow.string_view()], ids=str)
def test_texts_may_be_an_arrow_column(tok, kind, tmp_path):
    texts = [*TEXTS, "a long one " * 99]
    column = pyarrow.chunked_array([["left out", *texts[:50]], texts[50:]], kind)[1:]
    assert bpecore.train(texts=column, **OPTIONS) == bpecore.train(texts=texts, **OPTIONS)
    assert audit(tok, texts=column) == audit(tok, texts=texts)
    done = bpecore.encode_files(
        tok, texts=column, output=tmp_path / "out", shard_size=999, dtype="uint32"
    )
    found = b"".join((tmp_path / path).read_bytes() for path in done.paths)
    assert found == tok.encode_batch(texts).ids.tobytes()
    with pytest.raises(ValueError, match="row 1 of the column is null"):
        bpecore.train(texts=pyarrow.array(["a", None], kind), **OPTIONS)
