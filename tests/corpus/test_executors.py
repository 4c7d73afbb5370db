"""Workers give the same bytes as one thread, also when one of them is killed."""

import gzip
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import dask
import distributed
import pytest
from containers import as_jsonl, as_parquet

import bpecore
from bpecore import CorpusError, encode_files
from bpecore.cli import main
from bpecore.corpus import Corpus, tasks

both_modes = pytest.mark.parametrize("mode", ["codepoint", "byte"])


@pytest.fixture(scope="module")
def corpus(prose, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    paragraphs = prose.split("\n\n")
    (folder / "a.txt").write_text(prose[:300_000], "utf-8-sig", newline="\r\n")
    (folder / "b.jsonl").write_text(as_jsonl(paragraphs[::2]))
    (folder / "c.jsonl.gz").write_bytes(gzip.compress(as_jsonl(paragraphs[1::4]).encode()))
    (folder / "d.parquet").write_bytes(as_parquet(paragraphs[3::2], row_group_size=100))
    (folder / "e.txt").write_text(prose[-200_000:].replace("\n", " "), "utf-8")
    return folder


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    timeouts = {
        # A LocalCluster gives up for good on a killed worker that is slow to come back.
        "distributed.deploy.lost-worker-timeout": "1h",
        "distributed.comm.timeouts.connect": "10s",  # spent on asking a dead worker for its results
    }
    with (
        dask.config.set(timeouts),
        distributed.LocalCluster(
            host="127.0.0.1", scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def results(corpus, mode, folder, **how):
    """Train and encode, and return the bytes of every file that comes of it."""
    folder.mkdir()
    tok = bpecore.train(corpus, vocab_size=3000, mode=mode, special_tokens=["<eos>"], **how)
    tok.save(folder / "my.model")
    encode_files(tok, corpus, folder / "tokens.npy", eos=True, **how)
    encode_files(tok, corpus, folder, eos=True, shard_size=150_000, **how)
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.suffix != ".receipt"}


@both_modes
@pytest.mark.parametrize("workers", ["pool", "cluster"])
def test_workers_give_the_bytes_of_one_thread(
    workers, mode, corpus, tmp_path, request, monkeypatch
):
    expected = results(corpus, mode, tmp_path / "one", threads=1)
    executor = request.getfixturevalue(workers)
    monkeypatch.delattr(Corpus, "_work")  # so the driver cannot be reading the corpus
    assert results(corpus, mode, tmp_path / "many", executor=executor) == expected


class Killer(Executor):
    """Kills the worker that runs the third task of each job, once it has begun to read."""

    def __init__(self, client, folder):
        self.inner, self.folder, self.tasks = client.get_executor(), folder, {}

    def submit(self, function, stop, *task):
        self.tasks[stop] = self.tasks.get(stop, 0) + 1
        mark = self.folder / f"killed-{len(self.tasks)}"

        class Fatal:  # local, so that it is sent by value
            reads = 0

            def check(self):
                self.reads += 1
                if self.reads == 2 and not mark.exists():
                    mark.touch()
                    os.kill(os.getpid(), signal.SIGKILL)

        return self.inner.submit(function, Fatal() if self.tasks[stop] == 3 else stop, *task)


@both_modes
def test_a_killed_worker_changes_nothing(mode, corpus, cluster, tmp_path):
    expected = results(corpus, mode, tmp_path / "one", threads=1)
    assert results(corpus, mode, tmp_path / "many", executor=Killer(cluster, tmp_path)) == expected
    assert len(list(tmp_path.glob("killed-*"))) == 3


def test_the_scheduler_option(corpus, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which the workers do not share
    files = os.path.relpath(corpus)
    for name, how in [("one", "--threads=1"), ("many", f"--scheduler={cluster.scheduler.address}")]:
        assert main(["train", files, "-o", f"{name}.model", "--vocab-size=900", how]) == 0
        assert main(["encode", f"{name}.model", files, "-o", f"{name}.bin", how]) == 0
        monkeypatch.setattr(Corpus, "_work", None)
    for suffix in (".model", ".bin", ".bin.offsets"):
        assert Path(f"one{suffix}").read_bytes() == Path(f"many{suffix}").read_bytes()


def test_a_cluster_that_shuts_down_during_a_run_gives_one_line(corpus, tmp_path):
    command = [sys.executable, "-m", "bpecore", "train", corpus / "a.txt", "--vocab-size=900"]
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as idle:
        command += ["-o", tmp_path / "m.model", "--scheduler", idle.scheduler_address]
        run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while not idle.scheduler.tasks and run.poll() is None:
            time.sleep(0.05)
    waiting, error = run.communicate(timeout=60)[1].splitlines()
    assert "waiting for a worker" in waiting and "cluster or pool stopped" in error
    assert run.returncode == 1 and os.listdir(tmp_path) == []


def test_a_pool_that_was_shut_down_is_named(corpus):
    (pool := ThreadPoolExecutor()).shutdown()
    with pytest.raises(OSError, match=r"no more tasks can be started: .*shutdown"):
        bpecore.train(corpus / "a.txt", vocab_size=900, executor=pool)


def test_workers_report_bad_records(pool, tmp_path):
    good = as_jsonl(["some text"] * 9000)
    (path := tmp_path / "a.jsonl").write_text(f"{good}bad\n{good}bad\n")
    options = {"vocab_size": 260, "mode": "byte", "executor": pool}
    with pytest.raises(CorpusError, match=r"the line at byte offset .*broken JSON"):
        bpecore.train(path, **options)
    with pytest.warns(UserWarning, match=f"skipped 2 bad records.* offset {len(good)}:"):
        tok = bpecore.train(path, skip_bad_records=True, **options)
    with pytest.raises(CorpusError):
        encode_files(tok, path, tmp_path / "t.bin", executor=pool)
    assert os.listdir(tmp_path) == ["a.jsonl"]


def test_what_workers_cannot_read_is_counted_here_with_a_warning(pool):
    with pytest.warns(UserWarning, match="executor is not used") as caught:
        tok = bpecore.train(texts=["abab"], vocab_size=257, mode="byte", executor=pool)
    assert tok.merges == [(97, 98)]
    assert caught[0].filename == __file__


def test_leaving_early_stops_running_tasks_and_cancels_the_rest():
    running, stopped = threading.Event(), []

    def task(stop, number):
        if not number:
            return running.wait(10)
        running.set()
        try:
            for _ in range(1000):
                stop.check()
                time.sleep(0.01)
        except CancelledError:
            stopped.append(stop.path)

    with (
        ThreadPoolExecutor(2) as threads,
        closing(tasks.run(threads, task, zip(range(999)), 256)) as finished,
    ):
        assert next(finished) is True
    assert 1 <= len(stopped) <= 2 and not os.path.exists(stopped[0])
