"""One rule for input: an option is used or refused, and a file is what its name says."""

import gzip
import io
import json
import sys

import pyarrow
import pyarrow.parquet
import pytest
from containers import as_arrow, as_jsonl, as_parquet, spellings

import bpecore
from bpecore.analysis import audit, compare
from bpecore.corpus import Reading, documents
from bpecore.errors import CorpusError

pytestmark = pytest.mark.filterwarnings("error")
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
ERROR_PAGE = "<!DOCTYPE html>\n<html><body>429 Too Many Requests</body></html>\n"


def read(files, **options):
    return [document.decode() for document in documents(files, Reading(**options))]


# ---- CSV and JSON arrays ----


@pytest.mark.parametrize(
    ("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t"), ("a.csv", ";"), ("a.txt", "\t")]
)
def test_a_column_of_a_table_with_a_header(name, delimiter, save):
    for data in spellings(f'id{delimiter}body\n1{delimiter}"hello, ""x""\nworld"').values():
        assert read(save(name, data), field="body") == ['hello, "x"\nworld']


@pytest.mark.parametrize(
    "table",
    [
        'sep=;\r\nid;text\r\n1;a, b\r\n2;"c"\r\n',
        ',,\n\nid, text ,\n1,"a, b",\n,,\n  \n2,c,\n',
        'ID, Text\n1, "a, b"\n2, c\n',
        '"id","text"\r1,"a, b"\r2,c',
        "text\na, b\nc\n",
        "weight, kg;text\n1,5;a, b\n2,5;c;;\n",
    ],
)
def test_tables_as_spreadsheets_save_them(table, save):
    assert read(save("a.csv", table)) == ["a, b", "c"]


def test_a_cell_may_be_long(save):
    assert read(save("a.csv", f"id,text\n1,{'a' * 200_000}\n")) == ["a" * 200_000]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('id,text\n1,a\n2,"b\n3,c\n', "line 3: broken quoting"),
        ('id,text\n1,"a" b\n', "line 2: broken quoting"),
        ("text,text\na,b\n", "several columns"),
        ("id;body\n1;a\n", "fields found: 'id', 'body'"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_even_when_skipping(table, message, save):
    with pytest.raises(CorpusError, match=message):
        read(save("a.csv", table), field="text", skip_bad_records=True)


def test_a_json_array_gives_its_records_field(save):
    records = [{"id": 1, "body": 'é\n"x"'}, {"id": 2, "body": "b"}]
    array = json.dumps(records, indent=2)
    assert read(save("a.json", array), field="body") == ['é\n"x"', "b"]
    assert read(save("a.jsonl", array.replace("body", "text"))) == ['é\n"x"', "b"]
    as_jq_prints = "\n".join(json.dumps(record, indent=2) for record in records)
    assert read(save("a.json", as_jq_prints), field="body") == ['é\n"x"', "b"]


# ---- A file of records is read as records, or the run stops and says what it found ----


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "data/a.json.gz", "dump"])
@pytest.mark.parametrize("texts", [["a"], ["a\nb", "c"], ["long " * 300_000, "c"]], ids=len)
def test_what_jq_prints_gives_the_records_texts(name, texts, save):
    records = [{"meta": {"id": 1}, "text": text} for text in texts]
    data = "".join(json.dumps(record, indent=2) + "\n" for record in records).encode()
    path = save(name, gzip.compress(data) if name.endswith(".gz") else data)
    assert read(path) == texts
    if name != "dump":
        assert read(path.parent) == texts


@pytest.mark.parametrize("first", ['{"text": "cut', '{"text": "a",'])
def test_json_lines_whose_first_line_is_broken_are_still_lines(first, save):
    with pytest.warns(UserWarning, match="skipped 1 bad record.*line 1"):
        assert read(save("a.jsonl", first + '\n{"text": "b"}'), skip_bad_records=True) == ["b"]


@pytest.mark.parametrize(
    "table",
    [
        "Reviews\nid,text\n1,a\n2,b\n",
        "Reviews,,\n,,\nid,text,stars\n1,a,5\n2,b,4\n",
        "Reviews, March\nid,text\n1,a\n2,b\n",
        '"Reviews,\nMarch";\nExported;today\n\nid;text;stars\n1;a;5\n2;b;4\n',
        "Reviews\n\ntext\na\nb\n",
    ],
)
def test_a_title_above_the_header_is_passed_over(table, save):
    assert read(save("a.csv", table)) == ["a", "b"]


@pytest.mark.parametrize("table", ["text\na,text,b\n", "id;text\n1;a,text,b\n"])
def test_a_header_is_not_taken_for_a_title(table, save):
    assert read(save("a.csv", table)) == ["a,text,b"]


def test_a_fault_below_a_title_has_its_line_number(save):
    with pytest.raises(CorpusError, match="line 4: the header has 2 cells"):
        read(save("a.csv", "Reviews\n\nid,text\n1,a,b\n"))


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("a.json", '[\n {"id": 1, "body": "a"}\n]', "fields found: 'id', 'body'"),
        ("a.json", '{"data":[{"text":"a"}]}', "fields found: 'data'"),
        ("a.json", '{\n "data": []\n}', "fields found: 'data'"),
        ("a.json", '["a"]', "a string, which has no fields"),
        ("a.json", '// exported\n[{"text": "a"}]', "line 1: broken JSON"),
        ("a.csv", "id,body\n1,a", "fields found: 'id', 'body'"),
        ("a.csv", "Reviews\nid,body\n1,a", "fields found: 'id', 'body'"),
        ("a.tsv", "a\t1\nb\t2", "fields found: 'a', '1'"),
        ("a.tsv", "id\tbody\n1\ta, b, c", "fields found: 'id', 'body'"),
        ("a.csv", "body\na, b, c", "fields found: 'body'"),
        # A cell that says "text" is no header.
        ("a.csv", "id,kind\n1,text\n2,image", "fields found: 'id', 'kind'"),
        ("a.csv", ",kind\n0,text\n1,image", "fields found: '', 'kind'"),
        ("a.csv", "kind\ntext\nimage", "fields found: 'kind'"),
    ],
)
def test_records_with_no_text_field_stop_the_run(name, text, found, save, tmp_path):
    path = save(name, text)
    save("b" + path.suffix, text)
    for files in (path, tmp_path, tmp_path / f"*{path.suffix}"):
        with pytest.raises(CorpusError, match=f'{name}.*{found}.*input_format="text"'):
            read(files)
    assert read(path, document="file", input_format="text") == [text]
    save("program.py", "print('hello')\n" * 9)
    assert read(tmp_path, document="file")[0] == text


def test_a_long_readme_does_not_make_a_dataset_text(save, tmp_path):
    save("README.md", "About these reviews. " * 99)
    save("a.csv", "id,body\n1,a")
    with pytest.warns(UserWarning, match="left out"), pytest.raises(CorpusError, match="'body'"):
        read(tmp_path)


def test_a_set_of_texts_is_refused_since_it_has_no_order(tmp_path):
    tok = bpecore.train(texts=["abab"], vocab_size=257, mode="byte")
    for call in (
        lambda texts: bpecore.train(texts=texts, vocab_size=257, mode="byte"),
        lambda texts: bpecore.encode_files(tok, texts=texts, output=tmp_path / "t.bin"),
        lambda texts: audit(tok, texts=texts),
    ):
        with pytest.raises(TypeError, match="a set has none"):
            call({"abab", "cdcd"})


# ---- An option is used or refused ----


def test_a_named_field_is_used_whatever_the_file_is_called(save):
    assert read(save("a.txt", '{"body":"hello"}'), field="body") == ["hello"]


def test_a_named_field_that_is_missing_shows_those_found(save):
    path = save("a.txt", '{"data":[{"text":"hello"}]}')
    with pytest.raises(CorpusError, match=r"no field 'text' \(fields found: 'data'"):
        read(path, field="text")
    with pytest.raises(CorpusError, match=r"a list, .*found in it: 'data\.\*'"):
        read(path, field="data")
    assert read(path, field="data.*.text") == ["hello"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"plain\n", {"field": "text"}, "plain text, which has no field 'text'"),
        (b'{"body": "a"}', {"field": "body", "encoding": "binary"}, "has no field 'body'"),
        (as_parquet(["a"]), {"encoding": "cp1252"}, 'no use for encoding="cp1252"'),
        (as_arrow(["a"]), {"input_format": "jsonl"}, 'no use for input_format="jsonl"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_that_no_file_has_a_use_for_is_refused(data, options, message, save, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    for files in (save("a", data), [save("a", data), save("b", data)], "-"):
        with pytest.raises(CorpusError, match=message):
            read(files, **options)


def test_an_option_that_passes_a_file_by_is_announced(save):
    records, plain = save("a.jsonl", '{"body": "a"}'), save("b.txt", "b")
    with pytest.warns(UserWarning, match="b.txt has no field 'body'"):
        assert read([records, plain], field="body") == ["a", "b"]
    with pytest.warns(UserWarning, match='document="file" is for plain text'):
        assert read(records, field="body", document="file") == ["a"]


@pytest.mark.parametrize(
    "option",
    [
        {"field": "text"},
        {"encoding": "cp1252"},
        {"input_format": "jsonl"},
        {"document": "line"},
        {"skip_bad_records": True},
    ],
    ids=str,
)
def test_texts_from_memory_refuse_reading_options(option):
    tok = bpecore.train(texts=["abab"], vocab_size=257, mode="byte", document="file")
    message = f"{next(iter(option))} is for reading files"
    with pytest.raises(ValueError, match=message):
        bpecore.train(texts=["abab"], vocab_size=257, mode="byte", **option)
    with pytest.raises(ValueError, match=message):
        audit(tok, texts=["abab"], **option)


def test_every_call_that_reads_files_refuses_a_field_of_plain_text(save, tmp_path):
    tok = bpecore.train(path := save("a.txt", "abab"), vocab_size=257, mode="byte")
    for call in (
        lambda **field: bpecore.train(path, vocab_size=257, mode="byte", **field),
        lambda **field: bpecore.encode_files(tok, path, tmp_path / "t.bin", **field),
        lambda **field: audit(tok, path, **field),
        lambda **field: compare({"a": tok}, path, **field),
    ):
        with pytest.raises(CorpusError, match="has no field 'body'"):
            call(field="body")


# ---- A file is what its name says ----


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        *[(name, LFS_POINTER, "a Git LFS pointer") for name in ("a.parquet", "a.json.gz", "a.txt")],
        *[(name, ERROR_PAGE, "an HTML page") for name in ("a.txt.zst", "a.jsonl", "a.csv")],
        ("a.parquet", "Entry not found", "plain text that begins with 'Entry not found'"),
        ("a.arrow", '<?xml version="1.0"?><Error/>', "an XML document"),
        ("a.jsonl.gz", "", "empty, not gzip data"),
    ],
    ids=lambda value: value[:20],
)
def test_a_failed_download_is_refused_by_what_it_is(name, data, message, save):
    with pytest.raises(CorpusError, match=f"{name} is {message}"):
        read(save(name, data), skip_bad_records=True)


def test_other_binary_files_are_not_taken_for_arrow(save):
    with pytest.warns(UserWarning, match="skipped 1 bad record.*binary file"):
        assert read(save("a.bin", b"\xff" * 9 + bytes(9)), skip_bad_records=True) == []


def test_a_changed_letter_fails_a_parquet_checksum(save):
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    data = as_parquet(["hello"], **options)
    assert read(save("a.parquet", data)) == ["hello"]
    with pytest.raises(CorpusError, match=r"damaged.*checksum"):
        read(save("a.parquet", data.replace(b"hello", b"jello")))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "这是中文文本"),
        ("euc_kr", "한국어 문장"),
        ("big5", "這是中文"),
        ("cp1253", "Ελληνικά"),
    ],
)
@pytest.mark.parametrize("line", ["{}\n", '{{"text": "{}"}}\n'])
def test_an_encoding_is_never_guessed(encoding, text, line, save):
    path = save("input", (line.format("ok") + line.format(text)).encode(encoding))
    with pytest.raises(CorpusError, match=r"input, .*byte offset \d+.*encoding=NAME") as raised:
        read(path)
    assert 'encoding="' not in str(raised.value).replace('encoding="binary"', "")
    assert read(path, encoding=encoding) == ["ok", text]


def test_utf16_without_a_mark_is_not_guessed_either(save):
    with pytest.raises(CorpusError, match=r"byte offset 1: a NUL byte.*encoding=NAME"):
        read(save("a.txt", "café\n".encode("utf-16-le")))


# ---- Folders ----


def test_a_datasets_readme_and_licence_are_no_documents(save, tmp_path):
    readme = save("README.md", "A dataset, described at length")
    save("LICENSE", "Free")
    save("dataset_infos.json", '{"default": {}}')
    save("data/train.jsonl.gz", gzip.compress(as_jsonl(["a"]).encode()))
    with pytest.warns(UserWarning, match=r"left out .*LICENSE', '.*README\.md'") as seen:
        assert read(tmp_path) == ["a"]
    assert len(seen) == 1
    assert read([readme, tmp_path / "data"]) == ["A dataset, described at length", "a"]


def test_a_datasets_own_shards_do_not_make_it_a_folder_of_text(save, tmp_path):
    tok = bpecore.train(texts=["abab"], vocab_size=257, mode="byte")
    save("README.md", "A dataset")
    save("train.jsonl", as_jsonl(["some text " * 99]))
    for reused in (0, 1):
        with pytest.warns(UserWarning, match="left out"):
            done = bpecore.encode_files(tok, tmp_path, tmp_path / "shards")
        assert (done.documents, done.reused) == (1, reused)


def test_plain_files_among_a_dataset_get_one_warning(save, tmp_path):
    save("notes.txt", "b")
    save("data/train.jsonl.gz", gzip.compress(as_jsonl(["a"]).encode()))
    with pytest.warns(UserWarning, match=r"notes\.txt'.*\*\.jsonl\.gz") as seen:
        assert read(tmp_path) == ["a", "b"]
    assert len(seen) == 1
    assert read(str(seen[0].message).split("'")[-2]) == ["a"]


def test_a_folder_of_source_code_is_read_in_silence(save, tmp_path):
    files = {
        "README.md": "# A program",
        "main.py": "print('hello')\n" * 9,
        "messages.json": '{"menu": {"text": "Open"}}',
        "package.json": '{\n "name": "a"\n}',
        "prices.csv": "id,price\n1,2\n",
        "users.json": '[{"name": "a"}]',
    }
    for name, text in files.items():
        save(name, text)
    save("z/fixture.jsonl", '{"text": "a"}')
    assert read(tmp_path, document="file") == [*files.values(), "a"]


def test_a_parquet_folder_gives_the_rows_that_pyarrow_gives(save, tmp_path):
    table, collected = pyarrow.table({"text": ["a", "b"]}), []
    pyarrow.parquet.write_to_dataset(table, tmp_path, metadata_collector=collected)
    pyarrow.parquet.write_metadata(table.schema, tmp_path / "_common_metadata")
    pyarrow.parquet.write_metadata(table.schema, tmp_path / "_metadata", collected)
    save("_SUCCESS", "")
    assert read(tmp_path) == read(tmp_path / "*") == ["a", "b"]
    assert pyarrow.parquet.read_table(tmp_path)["text"].to_pylist() == ["a", "b"]


def test_a_folder_as_datasets_saves_it(save, tmp_path):
    save("dataset_dict.json", '{"splits": ["train"]}')
    save("train/data-00000-of-00001.arrow", as_arrow(["a", "b"]))
    save("train/dataset_info.json", '{\n "citation": ""\n}')
    save("train/state.json", '{\n "_split": null\n}')
    assert read(tmp_path) == ["a", "b"]
