"""Each container and spelling gives the same documents, and each fault a located error."""

import gzip
import io
import json
import os
import sys
import tarfile
import threading
import tracemalloc

import pyarrow
import pytest
from containers import (
    COMPRESSORS,
    as_arrow,
    as_jsonl,
    as_parquet,
    as_text,
    every_container,
    spellings,
)

from bpecore.corpus import Corpus, Reading, documents, find, read_options
from bpecore.corpus.files import decompress
from bpecore.errors import CorpusError

LINES = ["héllo wörld", "", "  indented\t", "안녕 🦊 \u2028\x85\ufeff", "a\rb", '{"q": 1}'] * 9
CONTAINERS = every_container(LINES)


def read(files, **options):
    return [document.decode() for document in documents(files, Reading(**options))]


@pytest.fixture(params=[7, 1 << 20], ids=["tiny-blocks", "real-blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", request.param)


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_documents(name, save, monkeypatch, any_block_size):
    assert read(save(name, CONTAINERS[name])) == LINES
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CONTAINERS[name])))
    assert read("-", field="text" if "sv" in name else None) == LINES


@pytest.mark.parametrize("name", CONTAINERS)
def test_progress_adds_up_to_the_size_on_disk(name, save):
    steps = []
    list(Corpus(find(save(name, CONTAINERS[name])), Reading(), on_read=steps.append).blocks())
    assert sum(steps) == len(CONTAINERS[name])


def test_files_and_records_keep_their_newlines(save, any_block_size):
    code = "def f():\n\n    return 'é'\n"
    for data in spellings(code).values():
        assert read(save("f.py", data), document="file") == [code]
    assert read(save("f.jsonl", as_jsonl([code, "a\r\nb"]))) == [code, "a\r\nb"]


def test_binary_takes_bytes_untouched(save, any_block_size):
    data = b'\xef\xbb\xbf{"text": "a"}\r\n\0\xff\r\n'
    path = save("raw.jsonl", data)
    assert list(documents(path, Reading(document="file", encoding="binary"))) == [data]
    assert list(documents(path, Reading(encoding="binary"))) == data.split(b"\n")[:-1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-be", "gb18030", "UTF_8_sig"])
def test_named_encodings(encoding, save, any_block_size):
    assert read(save("a.txt", "café\r\n€5".encode(encoding)), encoding=encoding) == ["café", "€5"]


def test_a_byte_order_mark_wins_over_the_named_encoding(save):
    assert read(save("a.txt", "é".encode("utf-8-sig")), encoding="cp1252") == ["é"]


def test_json_surrogates_follow_the_rule_for_strings(save):
    assert read(save("a.jsonl", r'{"text": "a\ud800b\ud83d\ude42"}')) == ["a\ufffdb🙂"]


@pytest.mark.parametrize(
    "text",
    ['{"a": 1}', '{\n "a": "b"\n}', "[1, 2]", "{ int a; }\n{ }", "PAR1 is a gene", "BZh9 is"],
)
def test_text_that_only_resembles_a_container_stays_text(text, save):
    assert read(save("data", text), document="file") == [text]


def test_the_format_can_be_named(save):
    line = '{"text": "a"}'
    assert read(save("a.txt", line)) == read(save("a.jsonl", line), input_format="text") == [line]
    assert read(save("a.txt", line), input_format="jsonl") == ["a"]


def test_a_long_first_record_is_still_json_lines(save):
    record = json.dumps({"html": "x" * 50_000, "text": "a"})
    assert read(save("dump", as_text([record] * 2))) == ["a", "a"]


def test_cr_line_ends_are_not_taken_for_one_line(save):
    path = save("a.txt", "a\rb\r")
    with pytest.raises(CorpusError, match="CR line ends"):
        read(path)
    assert read(path, document="file") == ["a\rb\r"]


@pytest.mark.parametrize(
    "kind",
    [
        pyarrow.large_string(),
        pyarrow.binary(),
        pyarrow.string_view(),
        pyarrow.dictionary(pyarrow.int32(), pyarrow.string()),
    ],
    ids=str,
)
def test_string_types_of_tables(kind, save):
    for data in (as_parquet(["é", "", "b"], "body", kind), as_arrow(["é", "", "b"], "body", kind)):
        assert read(save("a", data), field="body") == ["é", "", "b"]


def test_weights(save):
    path = save("a.tsv", f"a b\t2\r\nc\t2\n\nd\t{2**63}")
    blocks = Corpus(find(path), Reading(input_format="tsv")).blocks()
    assert [(b.data, list(b.ends), w) for b, w in blocks] == [
        (b"a bc", [3, 4], 2),
        (b"d", [1], 2**63),
    ]


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return file.getvalue()


GOOD = '{"text": "a"}\n'
BAD_RECORDS = [
    ("a.txt", b"a\r\ncaf\xe9\na", {}, r"byte offset 6: not valid UTF-8 \(byte 0xE9\)"),
    ("a.txt", b"\xef\xbb\xbfa\n\xed\xa0\x80\na", {}, "byte offset 5: not valid UTF-8"),
    ("a.txt", b"a\na\nb\xe2\x82", {}, "byte offset 5: not valid UTF-8"),
    ("a.txt", b"a\nb\x81\na", {"encoding": "cp1252"}, "byte offset [0-9]: not valid (cp1252|UTF)"),
    ("a.jsonl", f'{GOOD}\n{{"text": "b\n{GOOD}', {}, "line 3: broken JSON"),
    ("a.jsonl", f"{GOOD}[1]\n{GOOD}", {}, "line 2: not a JSON object"),
    ("a.jsonl", f'{GOOD}{{"id": 1, "body": ""}}\n{GOOD}', {}, "line 2: .*found: 'id', 'body'"),
    ("a.jsonl", f'{GOOD}{{"text": null}}\n{GOOD}', {}, "line 2: the field 'text' is null"),
    ("a.jsonl", f'{GOOD}{GOOD}{{"text": 1{"0" * 5000}}}', {}, "line 3: .* is a number"),
    ("a.jsonl", f'{GOOD}{GOOD}{{"text": "é"}}'.encode("latin-1"), {}, "line 3: not valid UTF-8"),
    ("a.jsonl", GOOD * 2 + "[" * 10**5, {}, "line 3: JSON nested deeper"),
    ("a.jsonl", f'{GOOD * 2}{{"text": "", "m": {"[" * 200}{"]" * 200}}}', {}, "line 3: .*200"),
    ("a.json", '[{"text": "a"}, {"text": 1}, {"text": "a"}]', {}, "record 2: .* is a number"),
    ("a.json", '[{"text": "a"}, 1e5, {"text": "a"}]', {}, "record 2: not a JSON object"),
    ("a.csv", 'id,text\n1,a\n2,"b\n",c\n3,a', {}, "line 3: the header has 2 cells, but .* 3"),
    ("a.csv", "\ntext,id\na,1\nb\na,3", {}, "line 4: the header has 2 cells, but .* 1"),
    ("a.csv", b'id,text\n1,a\n2,"\xe9\nb"\n3,a', {}, "byte offset 15: not valid UTF-8"),
    ("a.arrow", as_arrow(["a", "a", None], rows=2), {}, "row 3: the field 'text' is null"),
    ("a.arrow", as_arrow([b"a", b"\xc3", b"a"]), {}, "row 2: not valid UTF-8"),
    ("a.parquet", as_parquet(["a", None, "a"]), {}, "row 2: the field 'text' is null"),
    ("a.parquet", as_parquet([b"a", b"a", b"\xff"]), {}, "row 3: not valid UTF-8"),
    *[
        ("a.tsv", f"a\t1\n{line}\na\t1", {"input_format": "tsv"}, "line 2: not text, one tab")
        for line in ("b", "b\t0", "b\t-1", "b\tc\t1", "b\t1.5", f"b\t{2**63 + 1}")
    ],
]


@pytest.mark.parametrize("case", BAD_RECORDS, ids=lambda case: case[3])
def test_a_bad_record_is_located_or_skipped_and_counted(case, save, any_block_size):
    name, data, options, message = case
    path = save(name, data)
    with pytest.raises(CorpusError, match=f"{name}, {message}"):
        read(path, **options)
    with pytest.warns(UserWarning, match=f"skipped 1 bad record; the first: .*{name}"):
        assert read(path, skip_bad_records=True, **options) == ["a", "a"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("abc".encode("utf-16") + b"\x00\xdc", "byte offset 8: not valid utf-16-le"),
        (b"\x7fELF\2\1\1\0" + bytes(99), "byte offset 7: .*binary file"),
        (tar(), "archive"),
        (b'{"body": "a"}\n{"body": "b"}\n', "fields found: 'body'"),
        (as_parquet(["a"], "body"), "fields found: 'id', 'body'"),
        (as_parquet([1.5]), "of the type double"),
        (as_parquet(["a"])[:-9], "damaged or cut off"),
        (as_arrow(["a"])[:-9], "damaged or cut off"),
        (as_arrow([b"\xc3", b"\xa9"]), "row 1: not valid UTF-8"),
        (b'[{"text": "a"},\n{"text": "b"}', "line 2: broken JSON"),
        (b'[{"text": "a"},\n\n{"text" "b"}]', "line 3: broken JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(data, message, save):
    with pytest.raises(CorpusError, match=f"input.*{message}"):
        read(save("input", data))


def test_a_binary_file_is_skipped_as_one_record(save, tmp_path):
    save("a.png", b"\x89PNG\r\n\0\0\n\n")
    save("b.txt", "text")
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        assert read(tmp_path, document="file", skip_bad_records=True) == ["text"]


def gzip_member(text, extra=b"", name=b""):
    """One member with an extra field, as bgzip, dictzip and pgzip write, and maybe a name."""
    header = b"\x1f\x8b\x08" + (b"\x0c" if name else b"\x04") + bytes(6)
    field = b"RA" + len(extra).to_bytes(2, "little") + extra
    header += len(field).to_bytes(2, "little") + field + (name + b"\0" if name else b"")
    return header + gzip.compress(text.encode())[10:]


@pytest.mark.parametrize("has_isal", [True, False])
def test_gzip_is_read_with_any_header(has_isal, save, monkeypatch, any_block_size):
    if not has_isal:
        monkeypatch.setitem(sys.modules, "isal.igzip", None)
    dictzip = gzip_member("some text\n", extra=bytes(range(256)) * 250, name=b"words.dict")
    assert read(save("a.dz", dictzip)) == ["some text"]
    lines = [f"line {number}" for number in range(3000)]
    pgzip = [gzip_member(f"{line}\n", extra=bytes(4), name=b"corpus.txt" * 5) for line in lines]
    assert read(save("a.gz", b"".join(pgzip))) == lines


def test_a_failing_disk_is_not_blamed_on_the_archive():
    def chunks():
        yield gzip.compress(b"text")[:12]
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        list(decompress(chunks(), "gzip", "a.gz", 100))


def test_an_arrow_stream_needs_no_end_mark(save):
    data = as_arrow(LINES)[:-8]
    assert pyarrow.ipc.open_stream(data).read_all()["text"].to_pylist() == LINES
    assert read(save("a.arrow", data)) == LINES


@pytest.mark.parametrize("field", ["text", "text.*.content"])
@pytest.mark.parametrize("write", [as_parquet, as_arrow])
def test_a_column_of_only_nulls_holds_bad_records(write, field, save):
    nulls = save("nulls", write([None, None]))
    good = save("good", write(["a"] if field == "text" else [[{"content": "a"}]]))
    with pytest.raises(CorpusError, match=r"nulls, row 1: the field .* is null"):
        read([nulls, good], field=field)
    with pytest.warns(UserWarning, match="skipped 2 bad records"):
        assert read([nulls, good], field=field, skip_bad_records=True) == ["a"]


def test_a_pause_in_a_non_blocking_pipe_is_not_its_end(monkeypatch):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    os.write(writing, b"line\n" * 1000)

    def finish():
        os.write(writing, b"line\n" * 1000)
        os.close(writing)

    with open(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        (timer := threading.Timer(0.2, finish)).start()
        found = read("-")
        timer.join()
    assert found == ["line"] * 2000


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_cut_or_damaged_archive_is_refused_even_when_skipping(suffix, save):
    one = COMPRESSORS[suffix](b"some text\n" * 9)
    faults = [(one + one)[:size] for size in range(6, 2 * len(one)) if size != len(one)]
    for data in [*faults, one + b"?" + one[1:]]:
        with pytest.raises(CorpusError, match=r"input: .*(cut off at|damaged before) byte offset"):
            read(save("input", data), skip_bad_records=True)


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("start", [b"", b'{"text": "'])
def test_a_bomb_meets_the_record_limit_in_bounded_memory(suffix, start, save, monkeypatch):
    monkeypatch.setattr(read_options, "MAX_RECORD", 4 << 20)
    compress = COMPRESSORS[suffix]
    path = save("bomb", compress(start) + compress(b"a" * (8 << 20)) * 1000)
    tracemalloc.start()
    try:
        with pytest.raises(CorpusError, match=r"byte offset 0: .*limit of 4,194,304 bytes"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


def test_a_parquet_bomb_is_read_a_few_rows_at_a_time(save, monkeypatch):
    monkeypatch.setattr(read_options, "MAX_RECORD", 1 << 20)
    column = pyarrow.DictionaryArray.from_arrays([0] * 9000, ["a" * 200_000])
    path = save("bomb", as_parquet(column, store_schema=False))
    stream = documents(path)
    assert len(next(stream)) == 200_000 and pyarrow.total_allocated_bytes() < 30 << 20


def test_the_record_limit_is_exact(save, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 7)
    monkeypatch.setattr(read_options, "MAX_RECORD", 20)
    assert read(save("a", gzip.compress(b"a" * 20 + b"\nb"))) == ["a" * 20, "b"]
    with pytest.raises(CorpusError, match="byte offset 2"):
        read(save("a", "b\n" + "a" * 21 + "\nb"))


@pytest.mark.parametrize(
    "options",
    [
        {"document": "paragraph"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"field": 3},
        {"input_format": "xml"},
        {"input_format": "text", "field": "body"},
        {"input_format": "tsv", "field": "body"},
        {"encoding": "binary", "input_format": "jsonl"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Reading(**options)
