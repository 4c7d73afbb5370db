"""Paths in `field`, and the JSON scanner in C against Python's `json`."""

import io
import json
import os
import random

import pyarrow
import pyarrow.parquet
import pytest

from bpecore._native import USES_SIMD
from bpecore._native.readers import JsonScan
from bpecore.corpus import Corpus, Reading, documents, find, read_options
from bpecore.corpus.records import BadRecord, parse_json_line
from bpecore.errors import CorpusError

ROUNDS = int(os.environ.get("BPECORE_JSON_ROUNDS", "300"))
CHAT = [{"role": "user", "content": "héllo"}, {"role": "bot", "content": ""}, {"content": "x"}]


def parquet(records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "a.jsonl": lambda records: "".join(f"{json.dumps(record)}\n" for record in records),
    "a.json": json.dumps,
    "a.parquet": parquet,
}


def read(path, field, **options):
    return [text.decode() for text in documents(path, Reading(field=field, **options))]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("field", "records", "texts"),
    [
        ("meta.body", [{"body": "no", "meta": {"n": 1, "body": "é"}}], ["é"]),
        ("messages.*.content", [{"messages": CHAT}, {"messages": []}], ["héllo\n\nx", ""]),
        ("a.*.*", [{"a": [["b", "c"], [], ["d"]]}], ["b\nc\n\nd"]),
        ("a.b", [{"a": {"b": "no"}, "a.b": "whole"}], ["whole"]),
        ("a.b.c", [{"a.b": {"c": "longest"}, "a": {"b": {"c": "no"}}}], ["longest"]),
        ("文.*", [{"文": {"*": "a key"}}], ["a key"]),
    ],
)
def test_a_path_gives_the_same_text_in_every_format(name, field, records, texts, save):
    assert read(save(name, WRITERS[name](records * 3)), field) == texts * 3


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("bad", [None, {"m": None}, {"m": [None]}, {"m": [{"c": None}]}])
def test_a_null_on_the_path_is_a_bad_record(name, bad, save):
    good = {"a": {"m": [{"c": "x"}, {"c": "y"}]}}
    path = save(name, WRITERS[name]([good, {"a": bad}, good]))
    with pytest.raises(CorpusError, match=r"(line|record|row) 2: "):
        read(path, "a.m.*.c")
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        assert read(path, "a.m.*.c", skip_bad_records=True) == ["x\ny"] * 2


@pytest.mark.parametrize("name", WRITERS)
def test_a_wrong_path_shows_the_way_on(name, save):
    path = save(name, WRITERS[name]([{"messages": CHAT}]))
    with pytest.raises(CorpusError, match=r"found: 'messages\.\*\.role', 'messages\.\*\.content'"):
        read(path, "messages.*.text")
    with pytest.raises(CorpusError, match=r"found: 'messages\.\*'"):
        read(path, "messages.content")


@pytest.mark.parametrize("threads", [1, 3])
def test_the_first_fault_is_reported_however_far_the_reading_is_ahead(threads, save, monkeypatch):
    monkeypatch.setattr(read_options, "BLOCK_SIZE", 64)
    good = '{"text": "a"}\n'
    parts = find([save("a.jsonl", f"{good * 40}[]\n{good}"), save("b.txt", b"\xff\nb")])

    def count(source):
        return sum(source.map(lambda block: len(block.documents()), None))

    with pytest.raises(CorpusError, match=r"a\.jsonl, line 41: not a JSON object"):
        count(Corpus(parts, Reading(), threads))
    assert count(source := Corpus(parts, Reading(skip_bad_records=True), threads)) == 42
    assert source.skipped.count == 2 and "line 41" in source.skipped.first


# ---- The scanner against `json` ----

FIELDS = ["a", "a.b", "a.*", "a.*.b", "é", ""]
KEYS = ["a", "a", "b", "a.b", "ab", "*", "é", ""]
LETTERS = [
    "a",
    "word " * 7,
    '"',
    "\\",
    "/",
    "\n",
    "\t\r\b\f",
    "\0\x1f\x7f",
    "é",
    "€",
    "🦊",
    "\uffff",
]
DAMAGE = [
    *(bytes([byte]) for byte in b'{}[]",:\\u -+.eE019afAFgtnN\t\r\f\0\x1f\x80\xc3\xed\xff'),
    *rb'\ud83e \udd8a \u00 \u0061 "a":"x", "a":1, Infinity NaN 1e5 null'.split(),
    b"",
]


def any_text(rng):
    return "".join(rng.choices(LETTERS, k=rng.randrange(8)))


def any_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 3:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == 4:
        return {rng.choice(KEYS): any_value(rng, depth + 1) for _ in range(rng.randrange(3))}
    return any_text(rng) if kind else rng.choice([None, True, False, 0, -12, 0.5, -1e-30, 1e30])


def holding(rng, steps, noise=KEYS):
    """A value with text at the end of `steps`."""
    if not steps:
        return any_text(rng)
    if steps[0] == "*":
        return [holding(rng, steps[1:], noise) for _ in range(rng.randrange(3))]
    members = [(rng.choice(noise), any_value(rng)) for _ in range(rng.randrange(3))]
    members.insert(rng.randint(0, len(members)), (steps[0], holding(rng, steps[1:], noise)))
    return dict(members)


def spelled(rng, record):
    separators = rng.choice([(",", ":"), (", ", ": "), (" \t, ", "\r: ")])
    return json.dumps(record, ensure_ascii=rng.random() < 0.5, separators=separators).encode()


def damaged(rng, line):
    for _ in range(rng.randrange(3)):
        at = rng.randint(0, len(line))
        line = line[:at] + rng.choice(DAMAGE) + line[at + rng.choice([0, 1, 1, 999]) :]
    return line


def by_json(line, field):
    try:
        return parse_json_line(line.decode(), field)
    except (BadRecord, UnicodeDecodeError):
        return None


def scanned(lines, field, simd):
    scan = JsonScan(b"".join(line + b"\n" for line in lines), field.encode(), simd=simd)
    declined = {line.lines_before for line in scan.declined()}
    taken = [line for i, line in enumerate(lines) if i not in declined and line.strip(b" \t\r")]
    return taken, scan.block().documents()


@pytest.mark.parametrize("simd", sorted({False, USES_SIMD}))
def test_whatever_the_scanner_takes_json_reads_alike(simd):
    rng = random.Random(simd)
    for _ in range(ROUNDS):
        field = rng.choice(FIELDS)
        lines = [damaged(rng, spelled(rng, holding(rng, field.split(".")))) for _ in range(40)]
        taken, found = scanned(lines, field, simd)
        assert found == [by_json(line, field) for line in taken]
        assert found


@pytest.mark.parametrize("field", FIELDS)
def test_the_scanner_takes_every_usual_record(field):
    rng = random.Random(0)
    lines = [spelled(rng, holding(rng, field.split("."), ["id", "ab"])) for _ in range(200)]
    assert scanned(lines, field, USES_SIMD) == (lines, [by_json(line, field) for line in lines])


def test_lines_that_the_scanner_declines_keep_their_place(save):
    deep = f'{{"text": "deep", "m": {"[" * 99}{"]" * 99}}}'
    lines = ['{"text": "first", "text": "last"}', '{"text": "a"}', deep, '\ufeff{"text": "b"}']
    assert read(save("a.jsonl", "\n".join(lines * 2)), "text") == ["last", "a", "deep", "b"] * 2
