"""Arrow columns as blocks. The twin is pyarrow's own `to_pylist`."""

import gc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpecore._native.readers import NullError, arrow_blocks, is_arrow

pa = pytest.importorskip("pyarrow")

PLAIN = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
VIEWS = [pa.string_view(), pa.binary_view()]
INDICES = [pa.int8(), pa.uint8(), pa.int16(), pa.int32(), pa.uint64()]
TYPES = [*PLAIN, *VIEWS, *(pa.dictionary(index, pa.string()) for index in INDICES)]
TEXTS = st.lists(
    st.text("ab é語\n", max_size=16), max_size=20
)  # a view holds up to 12 bytes itself


def documents(column, size=1000):
    return [text for block in arrow_blocks(column, size) for text in block.documents()]


@st.composite
def columns(draw, kind, rows=TEXTS):
    """A column of sliced chunks, or one such chunk."""
    chunks = []
    for texts in draw(st.lists(rows, max_size=3)):
        before, after = draw(st.integers(0, 9)), draw(st.integers(0, 2))
        whole = pa.array([None] * before + texts + ["after"] * after, kind)
        chunks.append(whole.slice(before, len(texts)))
    return chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks, kind)


@pytest.mark.parametrize("kind", TYPES, ids=str)
@given(data=st.data(), size=st.integers(0, 60))
def test_blocks_hold_the_rows(kind, data, size):
    column = data.draw(columns(kind))
    rows = [row.encode() if isinstance(row, str) else row for row in column.to_pylist()]
    assert is_arrow(column)
    assert documents(column, size) == rows
    assert all(
        len(block.data) <= size or len(block.ends) == 1 for block in arrow_blocks(column, size)
    )


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), TYPES[-1]], ids=str)
@given(data=st.data())
def test_a_null_is_named_by_its_row(kind, data):
    rows = st.lists(st.sampled_from(["a", "", "b" * 20, None]), max_size=12)
    column = data.draw(columns(kind, rows).filter(lambda column: column.null_count))
    with pytest.raises(NullError, match=f"row {column.to_pylist().index(None)} .* is null"):
        documents(column, 30)


def test_a_dictionary_may_be_sliced_and_hold_views_and_nulls():
    words = pa.array(["x", *(f"word {i} of the many" for i in range(255)), None], pa.string_view())
    column = pa.DictionaryArray.from_arrays(pa.array([200, 0, 255], pa.uint8()), words.slice(1))
    assert documents(column[:2]) == [b"word 200 of the many", b"word 0 of the many"]
    with pytest.raises(NullError, match="row 2"):
        documents(column)


def test_a_column_of_no_type_is_empty_or_null():
    assert documents(pa.array([])) == []
    with pytest.raises(NullError, match="row 0"):
        documents(pa.array([None]))


def test_many_empty_rows_make_several_blocks():
    counts = [len(block.ends) for block in arrow_blocks(pa.array([""] * 100_000), 10)]
    assert sum(counts) == 100_000 and max(counts) < 50_000


@pytest.mark.parametrize("kind", PLAIN, ids=str)
def test_strings_are_read_in_place(kind):
    column = pa.array(["skipped", "one", "two"], kind).slice(1)
    (block,) = arrow_blocks(column, 100)
    assert pa.py_buffer(block.data).address == column.buffers()[2].address + len("skipped")


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: pa.chunked_array([array])])
def test_a_block_keeps_its_memory_alive_and_no_longer(wrap):
    gc.collect()
    before = pa.total_allocated_bytes()
    part = next(arrow_blocks(wrap(pa.array(["some text"] * 10_000)), 100)).data[:9]
    gc.collect()
    assert pa.total_allocated_bytes() > before + 90_000 and part == b"some text"
    del part
    assert pa.total_allocated_bytes() == before


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([1]), "must hold strings"),
        (pa.chunked_array([], pa.list_(pa.string())), "must hold strings"),
        (pa.array([1.5]).dictionary_encode(), "must hold strings"),
        (pa.table({"text": ["a"]}), "pass one column"),
        (pa.table({"text": ["a"]}).to_reader(), "pass one column"),
    ],
)
def test_other_types_are_refused(column, message):
    with pytest.raises(TypeError, match=message):
        documents(column)
