import gc
import gzip
import itertools
import subprocess
import sys
import threading
import time
import weakref
from contextlib import closing, suppress
from pathlib import Path

import pytest
from routes import measures_memory

import bpecore
from bpecore._util.threads import map_ahead, ordered_map


@pytest.mark.parametrize("threads", [1, 3])
def test_results_come_in_order_and_reading_ahead_is_bounded(threads):
    def square(n):
        time.sleep(n % 3 / 1000)
        return n * n

    numbers = itertools.count()
    with closing(ordered_map(square, numbers, threads)) as results:
        assert list(itertools.islice(results, 30)) == [n * n for n in range(30)]
    assert next(numbers) <= 30 + 3 * threads


def test_mapping_ahead_works_while_the_caller_is_busy():
    second_is_done = threading.Event()

    def work(n):
        if n == 1:
            second_is_done.set()
        return n, threading.get_ident()

    with closing(map_ahead(work, itertools.count())) as results:
        first = next(results)
        assert second_is_done.wait(60)
        numbers, threads = zip(first, *itertools.islice(results, 20), strict=True)
    assert numbers == tuple(range(21))
    assert len(set(threads) - {threading.get_ident()}) == len(set(threads)) == 1


def test_an_error_reaches_the_caller_and_ends_the_threads():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / (n - 9), itertools.count(), 3))
    assert set(threading.enumerate()) <= before


@pytest.fixture
def allow_threads(monkeypatch):
    """Have the system refuse a thread while so many of the test's are running."""

    def allow(most):
        start, others = threading.Thread.start, threading.active_count()

        def start_or_refuse(thread):
            if threading.active_count() - others >= most:
                raise RuntimeError("can't start new thread")
            start(thread)

        monkeypatch.setattr(threading.Thread, "start", start_or_refuse)

    return allow


@pytest.mark.parametrize("most", [0, 1, 5])
def test_work_goes_on_with_fewer_threads_if_the_system_refuses_one(most, allow_threads):
    allow_threads(most)
    with pytest.warns(UserWarning, match="could not start 8 threads"):
        assert list(ordered_map(str, range(50), 8)) == list(map(str, range(50)))


def test_mapping_ahead_does_without_its_thread(allow_threads):
    allow_threads(0)
    assert list(map_ahead(str, range(5))) == list("01234")


@pytest.mark.filterwarnings("ignore:the system could not start")
def test_every_feature_works_where_no_thread_can_start(allow_threads, prose, tmp_path):
    (path := tmp_path / "in").mkdir()
    for name in ("a.gz", "b.gz", "c.gz"):  # which would be read at once
        (path / name).write_bytes(gzip.compress(prose.encode(), 1))

    def work():
        tok = bpecore.train(path, vocab_size=400, threads=4)
        bpecore.encode_files(tok, path, tmp_path / "t.bin", threads=4)
        return tok, tok.encode_batch([prose] * 2, threads=4), (tmp_path / "t.bin").read_bytes()

    expected = work()
    allow_threads(0)
    assert work() == expected


@measures_memory
@pytest.mark.parametrize("command", ["train", "encode"])
def test_64_threads_under_a_memory_cap_write_what_one_thread_does(command, tmp_path):
    (tmp_path / "in.txt").write_text("hello world and other words\n" * 2_000_000)
    model = Path(__file__).parent.parent / "data" / "byte-v1.model"
    arguments = {"train": ["--vocab-size", "275"], "encode": [model]}[command]
    code = """
import resource, sys, threading
from bpecore.cli import main
threading.stack_size(2 << 30)  # so that two threads fit, and leave room for their work
resource.setrlimit(resource.RLIMIT_AS, (11 << 29, 11 << 29))
sys.exit(main(sys.argv[1:]))
"""

    def run(threads):
        output = tmp_path / f"{threads}.{'model' if command == 'train' else 'bin'}"
        words = [command, *arguments, tmp_path / "in.txt", "-o", output, "--threads", str(threads)]
        done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return output.read_bytes(), done.stderr

    (expected, _), (written, said) = run(1), run(64)
    assert written == expected
    assert "could not start 64 threads" in said and "Traceback" not in said


def test_what_failed_work_held_is_freed_with_its_error():
    class Held:
        pass

    references = []

    def fail(_):
        held = Held()
        references.append(weakref.ref(held))
        raise MemoryError

    gc.disable()
    try:
        with suppress(MemoryError):
            list(ordered_map(fail, [0], 2))
        assert references[0]() is None
    finally:
        gc.enable()
