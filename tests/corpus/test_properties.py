"""The streaming reader against an obvious one, at any block size and under any plan."""

import re
from itertools import chain
from unittest.mock import patch

import pytest
from containers import as_arrow, as_json_array, as_jsonl, as_parquet, every_container
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from bpecore.corpus import Corpus, Part, Reading, documents, find, read_options
from bpecore.corpus.blocks import from_texts
from bpecore.corpus.tasks import plan
from bpecore.errors import CorpusError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BOM = "\ufeff".encode()
SEEDS = list(every_container(["héllo wörld", "", "안녕 🦊"] * 3).values())
WRITERS = [
    lambda texts: as_parquet(texts, row_group_size=2),
    lambda texts: as_jsonl(texts).encode(),
    lambda texts: as_json_array(texts, indent=1, ensure_ascii=False).encode(),
    as_arrow,
]
texts = st.lists(st.sampled_from(["a", " ", " ", "\n", "\r", "\r\n", "é", "€", "🦊"])).map("".join)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus") / "input"


def before_whitespace(data, start):
    """A stand-in for a tokenizer's boundary."""
    match = re.compile(rb"(?<=\S)\s").search(data, start)
    return match.start() if match else -1


def blocks_of(parts, reading, boundary=before_whitespace):
    return [block for block, _ in Corpus(parts, reading).blocks(boundary)]


def rejoined(blocks):
    whole, is_open = [], False
    for block in blocks:
        pieces = block.documents()
        assert block.continued == is_open
        if is_open:
            assert before_whitespace(whole[-1] + pieces[0], len(whole[-1])) == len(whole[-1])
            whole[-1] += pieces.pop(0)
        whole += pieces
        is_open = block.unfinished
    assert not is_open
    return whole


def obvious(data, reading):
    if not reading.binary:
        lines = re.findall(rb"[^\n]*\n|[^\n]+", data.removeprefix(BOM))
        data = b"".join(line for line in lines if b"\xff" not in line).replace(b"\r\n", b"\n")
    if not data:
        return []
    return [data] if reading.document == "file" else data.removesuffix(b"\n").split(b"\n")


@settings(max_examples=max(settings().max_examples, 400))
@given(
    st.lists(texts, min_size=1, max_size=4),
    st.sampled_from([b"", BOM]),
    st.builds(
        Reading,
        document=st.sampled_from(["line", "file"]),
        encoding=st.sampled_from(["utf-8", "binary"]),
        skip_bad_records=st.booleans(),
    ),
    st.integers(1, 20),
    st.integers(1, 40),
)
def test_text_is_the_same_at_any_block_and_task_size(path, texts, mark, reading, block, task):
    glue = b"a\xff" if reading.binary or reading.skip_bad_records else b""
    path.write_bytes(data := mark + glue.join(text.encode() for text in texts))
    assume(reading.binary or not reading.lines or b"\n" in data or b"\r" not in data)
    with patch.object(read_options, "BLOCK_SIZE", block):
        parts = list(chain(*plan(find(path), task, reading, before_whitespace)))
        assert sum(part.size for part in parts) == len(data)
        blocks = blocks_of(parts, reading)
        assert rejoined(blocks) == list(documents(path, reading)) == obvious(data, reading)


@given(
    st.lists(texts, min_size=1), st.integers(1, 20), st.integers(1, 900), st.sampled_from(WRITERS)
)
def test_records_are_the_same_at_any_block_and_task_size(path, texts, block, task, write):
    path.write_bytes(write(texts))
    expected = [text.encode() for text in texts]
    with patch.object(read_options, "BLOCK_SIZE", block):
        parts = list(chain(*plan(find(path), task, Reading(), before_whitespace)))
        assert rejoined(blocks_of(parts, Reading())) == expected
        assert rejoined(block for block, _ in from_texts(texts, before_whitespace)) == expected


@pytest.mark.parametrize("document", ["line", "file"])
def test_one_huge_line_is_spread_over_blocks_and_tasks(path, document):
    path.write_bytes(b"word " * 1_000_000)
    reading = Reading(document=document)
    blocks = blocks_of(find(path), reading)
    assert max(len(block.data) for block in blocks) < 1.1 * read_options.BLOCK_SIZE
    assert len(plan(find(path), 500_000, reading, before_whitespace)) == 10


def test_text_with_no_boundary_is_not_searched_over_and_over(path):
    path.write_bytes(b"a" * (20 << 20))
    searched = []

    def never(data, start):
        searched.append(len(data) - start)
        return -1

    assert len(blocks_of(find(path), Reading(), never)) == 1
    assert sum(searched) < 21 << 20


def test_offsets_hold_past_4_gb(path):
    far = 5 << 30
    with open(path, "wb") as file:  # sparse, so it takes no room
        file.write(b"text\n" * 2000)
        file.seek(far)
        file.write(b"\nfar\ncaf\xe9\n")
    (_,), (last,) = plan(find(path), far, Reading(), before_whitespace)
    assert last == Part(str(path), 9, (far + 1, far + 10))
    with pytest.raises(CorpusError, match=f"byte offset {far + 8}"):
        blocks_of([last], Reading())


@st.composite
def damaged(draw):
    data = bytearray(draw(st.sampled_from(SEEDS)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.sampled_from([0, 1, 1, 4, 9999]))] = draw(st.binary(max_size=4))
    return bytes(data)


@settings(max_examples=max(settings().max_examples, 500))
@given(
    damaged() | st.binary(),
    st.builds(
        Reading,
        document=st.sampled_from(["line", "file"]),
        encoding=st.sampled_from(["utf-8", "utf-8", "utf-16", "cp932", "utf-7"]),
        input_format=st.sampled_from(read_options.INPUT_FORMATS),
        skip_bad_records=st.booleans(),
    ),
)
def test_any_file_gives_valid_text_or_a_corpus_error(path, data, reading):
    path.write_bytes(data)
    try:
        found = list(documents(path, reading))
    except CorpusError as error:
        assert str(path) in str(error)
    else:
        assert all(document.decode().encode() == document for document in found)
