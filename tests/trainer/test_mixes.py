"""Weights, shares and samples, against the slow trainer and against repeated text."""

import math
import os
import random
import threading
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from itertools import accumulate, pairwise
from multiprocessing import get_context

import numpy as np
import pytest
import reference
from containers import as_jsonl, as_text, every_container
from hypothesis import given, settings
from hypothesis import strategies as st

import bpecore
from bpecore import CorpusError
from bpecore.corpus import read_options, tasks
from bpecore.trainer.mixing import even_ranges

both_modes = pytest.mark.parametrize("mode", ["codepoint", "byte"])
LINES = st.lists(st.text("ab é中", min_size=1, max_size=30), min_size=1, max_size=8)


def train(files=(), size=300, **options):
    return bpecore.train(files, vocab_size=size, hard_vocab_limit=False, **options)


def learned(files, **options):
    steps = []
    train(files, mode="byte", pattern="gpt2", document="line", on_merge=steps.append, **options)
    return [((step.left, step.right), step.count) for step in steps]


def expected(sources, weights):
    documents = [line.encode() for lines in sources for line in lines]
    each = [weight for lines, weight in zip(sources, weights, strict=True) for _ in lines]
    merges = reference.train_bytes(documents, 44, "gpt2", weights=each)
    return [(pair, math.floor(count)) for pair, count in merges.items()]


def sample(lines, most):
    """The parts of documents that `max_bytes` takes."""
    text = "".join(lines).encode()
    edges = list(pairwise(accumulate((len(line.encode()) for line in lines), initial=0)))
    parts = (
        text[max(start, taken.start) : min(stop, taken.stop)].decode(errors="ignore")
        for taken in even_ranges(len(text), most)
        for start, stop in edges
    )
    return list(filter(None, parts))


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")

    def save(*sources):
        paths = [folder / f"{i}.txt" for i in range(len(sources))]
        for path, lines in zip(paths, sources, strict=True):
            path.write_bytes(as_text(lines).encode())
        return paths

    return save


@given(st.lists(st.tuples(LINES, st.integers(0, 4)), max_size=3), LINES)
@settings(max_examples=30)
def test_a_whole_weight_is_that_many_copies(save, weighted, last):
    sources, weights = zip(*weighted, (last, 2), strict=True)
    mix = dict(zip(save(*sources), weights, strict=True))
    copies = [path for path, weight in mix.items() for _ in range(weight)]
    for mode in ("byte", "codepoint"):
        assert train(mix, mode=mode).to_bytes() == train(copies, mode=mode).to_bytes()


@given(
    st.lists(
        st.tuples(LINES, st.sampled_from(["1/10", "1/3", "1/2", "1", "7/4", "3000"])), min_size=1
    )
)
@settings(max_examples=40)
def test_fractions_equal_the_slow_trainer(save, weighted):
    sources, weights = zip(*weighted, strict=True)
    exact = list(map(Fraction, weights))
    mix = dict(zip(save(*sources), map(float, exact), strict=True))
    assert learned(mix) == expected(sources, exact)


@given(LINES, LINES, st.integers(1, 5))
@settings(max_examples=40)
def test_balance_equals_the_slow_trainer(save, first, second, share):
    sizes = [len("".join(lines).encode()) for lines in (first, second)]
    weights = [
        Fraction(s * sum(sizes), (share + 1) * n) for s, n in zip((share, 1), sizes, strict=True)
    ]
    if (
        math.lcm(*(weight.denominator for weight in weights)) * min(weights) <= 10_000
    ):  # no rounding
        mix = dict(zip(save(first, second), (share, 1), strict=True))
        assert learned(mix, balance=True) == expected((first, second), weights)


@both_modes
def test_scaling_every_weight_changes_nothing(mode, save, prose):
    """The learner keeps large counts apart from the words, and here there are thousands."""
    paths = save(prose[:300_000].split("\n"), prose[-300_000:].split("\n"))
    light = train({paths[0]: 1, paths[1]: 3}, 3000, mode=mode)
    for factor in (200, 10**9):
        assert train({paths[0]: factor, paths[1]: 3 * factor}, 3000, mode=mode) == light


@both_modes
def test_shares_hold_whatever_the_sizes(mode, save, prose):
    paths, sources = save(prose[:200_003].split("\n"), ["xq zq"] * 7), []
    tok = train(
        dict(zip(paths, (0.3, 0.7), strict=True)),
        500,
        mode=mode,
        balance=True,
        on_source=sources.append,
    )
    assert [source.share for source in sources] == pytest.approx([0.3, 0.7], rel=1e-4)
    assert tok.count("xq zq") == 2 < train(paths, 500, mode=mode).count("xq zq")
    assert train(paths, 500, balance=True) == train(dict.fromkeys(paths, 5), 500, balance=True)


@given(LINES, LINES, st.integers(6, 120))
@settings(max_examples=60)
def test_a_sample_equals_the_slow_trainer(save, first, second, most):
    samples = [sample(first, most), sample(second, most)]
    mix = dict(zip(save(first, second), (1, 3), strict=True))
    assert learned(mix, max_bytes=most) == expected(samples, (1, 3))


@given(st.integers(1, 10**7), st.integers(1, 10**7))
def test_a_sample_is_even_and_has_the_size(total, most):
    ranges = even_ranges(total, most)
    assert sum(map(len, ranges)) == min(total, most)
    assert ranges[0].start >= 0 and ranges[-1].stop <= total
    gaps = [after.start - before.stop for before, after in pairwise(ranges)] or [0]
    assert min(gaps) >= 0 and max(gaps) - min(gaps) <= 1
    assert abs(ranges[0].start - (total - ranges[-1].stop)) <= 1


@both_modes
@pytest.mark.filterwarnings("ignore:document=.* is for plain text")
def test_a_sample_is_the_same_from_every_container(mode, prose, tmp_path):
    lines = [*prose[:20_000].split("\n"), "héllo 안녕 🦊" * 200]
    options = {"size": 600, "mode": mode, "max_bytes": 5000}
    wanted = train(texts=iter(lines), **options)
    assert wanted != train(texts=lines, size=600, mode=mode)
    for name, data in every_container(lines).items():
        (tmp_path / name).write_bytes(data)
        assert train(tmp_path / name, document="line", **options) == wanted, name


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_a_source(save, prose, tmp_path):
    paths = save(prose[:9000].split("\n"), prose[-9000:].split("\n"))
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[paths[1].read_bytes()], daemon=True).start()
    options = {"size": 500, "balance": True, "max_bytes": 4000}
    assert train({paths[0]: 1, pipe: 2}, **options) == train({paths[0]: 1, paths[1]: 2}, **options)


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@both_modes
@pytest.mark.parametrize("most", [None, 9000])
def test_threads_blocks_and_workers_change_nothing(mode, most, prose, pool, tmp_path, monkeypatch):
    korean = "".join(random.Random(0).choices("가나다라 \n", k=20_000))
    (tmp_path / "a.txt").write_text(prose[:50_000], "utf-8")
    (tmp_path / "b.txt").write_text(korean, "utf-8")
    (tmp_path / "c.jsonl").write_text(as_jsonl(prose[-30_000:].split("\n\n")))
    mix = {tmp_path / "a.txt": 0.7, (tmp_path / "b.txt", tmp_path / "c.jsonl"): 1.9}

    def result(**options):
        sources = []
        options |= {"mode": mode, "balance": True, "max_bytes": most, "on_source": sources.append}
        return train(mix, 900, **options).to_bytes(), [source[:4] for source in sources]

    wanted = result(threads=1)
    monkeypatch.setattr(tasks, "size_for_workers", lambda _: 7001)
    assert result(executor=pool) == wanted
    for threads, size in [(1, 777), (3, 200), (8, 4096)]:
        monkeypatch.setattr(read_options, "BLOCK_SIZE", size)
        assert result(threads=threads) == wanted


@both_modes
def test_each_source_is_judged(mode, save, prose):
    texts, sources = [prose[:30_000].split("\n"), ["ab ab ab"] * 100], []
    paths = save(*texts)
    mix = {paths[0]: np.float32(1), paths[1]: np.int64(25)}
    tok = train(mix, 600, mode=mode, document="line", max_bytes=5000, on_source=sources.append)
    for source, path, lines in zip(sources, paths, texts, strict=True):
        size = len("".join(lines).encode())
        assert source[:3] == (str(path), size, min(size, 5000))
        assert source.bytes_per_token == size / len(tok.encode_batch(lines).ids)
    assert [source.share for source in sources] == [0.2, 0.8]


def test_skipped_records_are_reported_once(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(as_jsonl(["ab ab"]) + "{\n")
    with pytest.warns(UserWarning, match="skipped 1 bad record") as caught:
        train({path: 2}, skip_bad_records=True)
    assert len(caught) == 1


@pytest.mark.parametrize("weight", [-1, -0.5, math.inf, math.nan, "2", None, [1]], ids=repr)
def test_a_bad_weight_is_named(weight, save):
    good, bad = save(["a"], ["b"])
    with pytest.raises(ValueError, match=r"weight of .*1\.txt must be a finite number"):
        train({good: 1, bad: weight})


def test_other_mistakes_are_named(save):
    good, empty = save(["ab"], ["", ""])
    with pytest.raises(CorpusError, match=r"1\.txt has a weight but no text"):
        train({good: 1, empty: 1})
    assert train({good: 1, empty: 0}) == train([good, empty], max_bytes=9) == train(good)
    for files, options, message in [
        ({good: 0}, {}, "every weight is 0"),
        ({}, {}, "no corpus"),
        ({good: 1, (): 1}, {}, "no text"),
        ({good: 1e30}, {}, "smaller weights"),
        ({good: 1e-30, (good,): 1}, {}, "smaller weights"),
        (good, {"max_bytes": 0}, "max_bytes must be"),
        (good, {"max_bytes": "1GB"}, "max_bytes must be"),
        ((), {"texts": ["ab"], "balance": True}, "balance is for"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(files, **options)
