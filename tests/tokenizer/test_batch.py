"""Batches: columns in, and Arrow arrays, matrices and texts out."""

import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import zoo
from hypothesis import given
from hypothesis import strategies as st

import bpecore

TEXTS = ["the end", "", "中文 and a café, at some length", "<s>go"]


@pytest.fixture(scope="module")
def tok():
    return zoo.get("gpt2")


# ---- Columns ----


@pytest.mark.parametrize("name", ["gpt2", "llama", "regex"])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_binary(), pa.string_view()], ids=str)
def test_a_column_encodes_like_a_list(name, kind):
    tok, options = zoo.get(name), {"bos": True, "eos": "<|end|>", "allowed_special": "all"}
    column = pa.chunked_array([["skipped", *TEXTS], [], TEXTS], kind)[1:]
    assert tok.encode_batch(column, **options) == [tok.encode(t, **options) for t in TEXTS * 2]
    assert tok.encode_batch(column[:0]) == []


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_column_with_a_huge_text(threads):
    tok, texts = zoo.get("llama"), [*zoo.LINES * 12, "".join(zoo.LINES) * 12, *TEXTS]
    expected = tok.encode_batch(texts, eos=True, threads=1)
    assert tok.encode_batch(pa.array(texts), eos=True, threads=threads) == expected
    with pytest.raises(ValueError, match=f"row {len(texts)} of the column is null"):
        tok.encode_batch(pa.array([*texts, None]), threads=threads)


@pytest.mark.parametrize("table", [{"text": TEXTS}, pa.table({"text": TEXTS})])
def test_a_table_is_refused(tok, table):
    with pytest.raises(TypeError, match="pass the column"):
        tok.encode_batch(table)


def forbid_iterating(monkeypatch, column):
    monkeypatch.setattr(type(column), "__iter__", lambda _: pytest.fail("read row by row"))


def test_pandas(tok, monkeypatch):
    pd = pytest.importorskip("pandas")
    odd = [*TEXTS, "\ud800", b"\xff"]  # which Arrow cannot hold
    assert tok.encode_batch(pd.Series(odd, dtype=object)) == tok.encode_batch(odd)
    assert tok.encode_batch(pd.Series(TEXTS, dtype="category")) == tok.encode_batch(TEXTS)
    frame = pd.DataFrame({"text": [None, *TEXTS]}, dtype="string[pyarrow]")
    with pytest.raises(TypeError, match="pass the column"):
        tok.encode_batch(frame)
    forbid_iterating(monkeypatch, frame["text"])
    assert tok.encode_batch(frame["text"][1:]) == tok.encode_batch(TEXTS)
    with pytest.raises(ValueError, match="row 0 of the column is null"):
        tok.encode_batch(frame["text"])


def test_polars(tok, monkeypatch):
    pl = pytest.importorskip("polars")
    assert tok.encode_batch(pl.Series(TEXTS, dtype=pl.Object)) == tok.encode_batch(TEXTS)
    frame = pl.DataFrame({"text": [None, *TEXTS]})
    with pytest.raises(TypeError, match="pass the column"):
        tok.encode_batch(frame)
    batch = tok.encode_batch(TEXTS)
    assert tok.decode_batch(pl.Series(batch.to_arrow())) == TEXTS
    forbid_iterating(monkeypatch, frame["text"])
    assert tok.encode_batch(frame["text"][1:]) == batch
    assert tok.encode_batch(frame["text"][1:].cast(pl.Categorical)) == batch


def test_datasets(tok, monkeypatch):
    datasets = pytest.importorskip("datasets")
    texts = [f"text {i}" for i in range(300)]
    data = datasets.Dataset.from_dict({"text": texts, "meta": [{"body": text} for text in texts]})
    with pytest.raises(TypeError, match="pass the column"):
        tok.encode_batch(data)
    assert tok.encode_batch(data["meta"]["body"]) == tok.encode_batch(texts)
    shouting = data.with_transform(lambda rows: {"text": [text.upper() for text in rows["text"]]})
    assert tok.decode_batch(tok.encode_batch(shouting["text"]))[7] == "TEXT 7"

    def encode(table):
        return table.append_column("input_ids", tok.encode_batch(table["text"]).to_arrow())

    mapped = data.with_format("arrow").map(encode, batched=True).with_format(None)
    assert tok.decode_batch(mapped["input_ids"]) == texts
    shuffled = data.shuffle(seed=0)
    expected = tok.encode_batch(list(shuffled["text"]))
    forbid_iterating(monkeypatch, data["text"])
    assert tok.encode_batch(data["text"]) == tok.encode_batch(texts)
    assert tok.encode_batch(shuffled["text"]) == expected


# ---- Arrow and matrices ----


@pytest.mark.parametrize("texts", [TEXTS, [""], []])
def test_to_arrow_shares_the_batchs_memory(tok, texts):
    batch = tok.encode_batch(texts)
    rows, array = list(batch), batch.to_arrow()
    addresses = [pa.py_buffer(view).address for view in (batch.offsets, batch.ids)]
    del batch
    array.validate(full=True)
    assert (array.type, array.to_pylist()) == (pa.large_list(pa.uint32()), rows)
    assert [buffer.address for buffer in array.buffers()[1::2]] == addresses


@given(st.lists(st.text("the ", max_size=9), max_size=4), st.none() | st.integers(9, 11))
def test_padding_equals_padding_lists(tok, texts, length):
    batch = tok.encode_batch(texts)
    width = max(map(len, batch), default=0) if length is None else length
    for side, join in [("right", lambda a, b: a + b), ("left", lambda a, b: b + a)]:
        ids, mask = batch.padded(length, pad_id=-100, side=side)
        assert ids.tolist() == [join(row, [-100] * (width - len(row))) for row in batch]
        assert mask.tolist() == [join([1] * len(row), [0] * (width - len(row))) for row in batch]
        for matrix in map(np.asarray, (ids, mask)):
            assert (matrix.shape, matrix.dtype) == ((len(texts), width), np.int64)
            assert matrix.flags.writeable  # or torch would warn
        assert tok.decode_batch(ids, skip_invalid=True) == texts


def test_padding_uses_the_models_own_token(tok):
    batch = tok.with_config(pad_token="<|end|>").encode_batch(["", "a"])
    for copy in (batch, pickle.loads(pickle.dumps(batch))):
        assert copy.padded()[0].tolist() == [[tok.special_tokens["<|end|>"]], [97]]
        assert copy.padded(pad_id=0)[0].tolist() == [[0], [97]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pad_id": None}, ValueError, "no pad token: pass pad_id"),
        ({"pad_id": "<s>"}, TypeError, "pad_id must be an integer"),
        ({"length": 2}, ValueError, r"text 2 has \d+ ids, more than length=2"),
        ({"length": 1e3}, ValueError, "length must be a whole number"),
        ({"side": "both"}, ValueError, "side must be"),
    ],
)
def test_a_mistake_in_padding_is_named(tok, options, error, message):
    with pytest.raises(error, match=message):
        tok.encode_batch(TEXTS).padded(**{"pad_id": 0} | options)


@pytest.mark.parametrize("offsets", [[0, 3], [0, 2, 1], [5, 6]])
def test_padding_never_reads_outside_the_ids(offsets):
    batch = bpecore.Batch(np.array([7, 8], np.uint32), np.array(offsets, np.uint64))
    with pytest.raises(ValueError, match="damaged"):
        batch.padded(pad_id=0)
    with pytest.raises(ValueError, match="damaged"):
        list(batch)


def test_padded_rows_are_what_torch_takes_through_numpy(tok):
    for view in tok.encode_batch(TEXTS).padded(pad_id=0):
        array = np.asarray(view)
        assert (array.dtype, array.ndim, array.flags.writeable) == (np.int64, 2, True)
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text("utf-8")
    [row] = [line for line in page.splitlines() if line.startswith("| `batch.padded")]
    assert "memoryview" in row and "matri" not in row + bpecore.Batch.padded.__doc__


def test_rows_are_read_as_a_list_reads_them():
    batch = zoo.get("gpt2").encode_batch(["a", "", "b c", "d"])
    np.asarray(batch.ids)[0] = 2**32 - 1  # past the vocabulary
    rows = [[2**32 - 1], [], zoo.get("gpt2").encode("b c"), [100]]
    for copy in (batch, pickle.loads(pickle.dumps(batch))):
        assert list(copy) == rows and list(reversed(copy)) == rows[::-1]
        for key in (0, -1, np.int8(2), slice(1, None), slice(None, None, -2), slice(9, 2**70)):
            assert copy[key] == rows[key]
        for key, error in (
            (4, IndexError),
            (-5, IndexError),
            (2**70, IndexError),
            ("0", TypeError),
        ):
            with pytest.raises(error):
                copy[key]


# ---- Back to texts ----


def test_decode_batch_takes_rows_in_any_container(tok):
    batch = tok.encode_batch(TEXTS, eos=True)
    matrix = np.asarray(batch.padded(pad_id=tok.eos_id)[0])
    arrays = batch.to_arrow(), pa.chunked_array([batch.to_arrow()])
    for rows in (batch, list(batch), map(iter, batch), matrix, list(matrix), *arrays):
        assert tok.decode_batch(rows, skip_special=True) == TEXTS
    assert tok.decode_batch([[0xE4], []], errors="backslashreplace") == ["\\xe4", ""]


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        ([[97], [97, -100]], {}, ValueError, "row 1: id -100 at position 1"),
        ([97, 98], {}, TypeError, "row 0: ids must be a sequence"),
        ([[97], [0xE4]], {"errors": "strict"}, UnicodeDecodeError, "in row 1"),
        ({"input_ids": [[97]]}, {}, TypeError, "not dict"),
        ([], {"errors": None}, TypeError, "errors must name a handler"),
    ],
)
def test_a_mistake_in_decode_batch_is_named(tok, rows, options, error, message):
    with pytest.raises(error, match=message):
        tok.decode_batch(rows, **options)


def test_a_large_batch_takes_over_only_memory_that_nothing_views(tok, prose):
    texts = [prose[i : i + 1000] for i in range(0, len(prose), 1000)]
    expected = [tok.encode(text) for text in texts]
    kept = np.asarray(tok.encode_batch(texts).ids)
    for count in (1, 3, 2):  # each inherits from the one before, which is smaller or larger
        assert list(tok.encode_batch(texts[::-1] * count)) == expected[::-1] * count
    assert kept.tolist() == [i for ids in expected for i in ids]
