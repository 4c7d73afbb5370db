"""The same documents, saved in every way that the reader accepts."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import os

import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import zstandard

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstandard.compress,
}


def as_text(documents):
    return "".join(f"{document}\n" for document in documents)


def as_jsonl(documents, field="text", **options):
    records = ({"id": i, field: document} for i, document in enumerate(documents))
    return as_text(json.dumps(record, **options) for record in records)


def as_parquet(documents, field="text", kind=None, **options):
    table = pyarrow.table({"id": range(len(documents)), field: pyarrow.array(documents, kind)})
    pyarrow.parquet.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def as_arrow(documents, field="text", kind=None, rows=5, new=pyarrow.ipc.new_stream):
    table = pyarrow.table({"id": range(len(documents)), field: pyarrow.array(documents, kind)})
    with new(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, rows)
    return file.getvalue()


def as_csv(documents, field="text", **options):
    writer = csv.writer(file := io.StringIO(), **options)
    writer.writerows([("id", field), *enumerate(documents)])
    return file.getvalue()


def as_json_array(documents, field="text", **options):
    return json.dumps([{"id": i, field: text} for i, text in enumerate(documents)], **options)


def spellings(text):
    """The ways in which people save one text."""
    crlf = text.replace("\n", "\r\n")
    return {
        "plain": text.encode(),
        "bom": text.encode("utf-8-sig"),
        "crlf": crlf.encode(),
        "notepad": codecs.BOM_UTF16_LE + crlf.encode("utf-16-le"),
        "utf16be": codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        "utf32": text.encode("utf-32"),
    }


def every_container(lines):
    """Map file names to content, each holding `lines` as its documents in line mode."""
    text, jsonl = as_text(lines), as_jsonl(lines)
    files = {f"{name}.txt": data for name, data in spellings(text).items()}
    files |= {f"{name}.jsonl": data for name, data in spellings(jsonl).items()}
    for suffix, compress in COMPRESSORS.items():
        data = text.encode()
        files[f"text.{suffix}"] = compress(data)
        files[f"misnamed-{suffix}.txt"] = compress(text.encode("utf-16"))
        files[f"joined.{suffix}"] = compress(data[:77]) + compress(b"") + compress(data[77:])
        files[f"LOUD.JSONL.{suffix.upper()}"] = compress(jsonl.encode())
    return files | {
        "unended.txt": text.encode()[:-1],
        "unended.jsonl": jsonl.encode()[:-1],
        "gaps.ndjson": b"\n" + jsonl.replace("\n", "\n \r\n\n").encode(),
        "unescaped.jsonl": as_jsonl(lines, ensure_ascii=False).encode(),
        "c4-train.json.gz": gzip.compress(jsonl.encode()),
        "padded.xz": COMPRESSORS["xz"](text.encode()) + bytes(8),
        "odd [1] é.txt" if os.name == "nt" else "odd [1] *? é\n.txt": text.encode(),
        "table.parquet": as_parquet(lines, row_group_size=max(len(lines) // 5, 1)),
        "array.json": as_json_array(lines).encode(),
        "pretty.json": spellings(as_json_array(lines, indent=2, ensure_ascii=False))["notepad"],
        "table.csv": as_csv(lines).encode(),
        "excel.csv": as_csv(lines, delimiter=";").encode("utf-8-sig"),
        "table.tsv.gz": gzip.compress(as_csv(lines, delimiter="\t").encode("utf-16")),
        "data-00000-of-00001.arrow": as_arrow(lines, rows=max(len(lines) // 5, 1)),
        "table.feather": as_arrow(lines, rows=len(lines), new=pyarrow.ipc.new_file),
        "table-zipped": gzip.compress(as_parquet(lines)),
    }
