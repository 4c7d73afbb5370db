"""Trying one input in both modes, on every route to ids, or in a fresh process."""

import json
import os
import re
import subprocess
import sys
import tempfile
from base64 import b64encode
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import zoo

import bpecore
from bpecore.sentencepiece import SentencePieceProcessor

both_modes = pytest.mark.parametrize("mode", ["byte", "codepoint"])
measures_memory = pytest.mark.skipif(
    sys.platform != "linux" or "san" in os.environ.get("LD_PRELOAD", ""),
    reason="needs /proc, and no sanitizer",
)
BYTES = [bytes([byte]) for byte in range(256)]


def small(mode):
    return zoo.get("o200k" if mode == "byte" else "llama")


@cache
def drop_in(tok):
    return SentencePieceProcessor(model_proto=tok.to_bytes())


def encode(tok, text, **options):
    """Encode on every route, and return the ids that they agree on."""
    ids = tok.encode(text, **options)
    assert tok.encode_batch([text, "x"], threads=2, **options)[0] == ids
    assert tok.count(text, **options) == len(ids)
    if len(ids) < 200_000:
        assert [token.id for token in tok.tokenize(text, **options)] == ids
    raw = isinstance(text, bytes)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in" if raw else "in.jsonl")
        source.write_bytes(text if raw else json.dumps({"text": text}).encode())
        reading = {"document": "file", "encoding": "binary"} if raw else {}
        bpecore.encode_files(tok, source, Path(folder, "out.npy"), **reading, **options)
        assert np.load(Path(folder, "out.npy")).tolist() == ids
    if tok.mode == "codepoint" and not raw and re.search("[\ud800-\udfff]", text):
        for given, error in ((text, RuntimeError), ([text], TypeError)):
            with pytest.raises(error, match="surrogate"):  # as sentencepiece does
                drop_in(tok).encode(given)
    elif tok.mode == "codepoint" and not options:
        assert drop_in(tok).encode(text) == drop_in(tok).encode([text])[0] == ids
    return ids


def train(mode, *files, size=30, **options):
    options = {"hard_vocab_limit": False, **options}
    return bpecore.train(*files, vocab_size=259 + size, mode=mode, **options)


def rank_file(tokens):
    return b"".join(b"%b %d\n" % (b64encode(token), rank) for rank, token in enumerate(tokens))


def run_python(code, *arguments):
    prelude = r"""
import bpecore, pathlib, random, re, sys
def megabytes(name="VmHWM"):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(name + r":\s*(\d+)", status)[1]) >> 10
"""
    command = [sys.executable, "-W", "error", "-c", prelude + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.split()
