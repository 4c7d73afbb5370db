"""Running llama.cpp's `llama-tokenize`."""

import json
import os
import shutil
import subprocess

import pytest

PROGRAM = os.environ.get("LLAMA_TOKENIZE") or shutil.which("llama-tokenize")
needed = pytest.mark.skipif(not PROGRAM, reason="put llama-tokenize on PATH, or set LLAMA_TOKENIZE")


def served(path, text, *flags):
    """Return the ids that llama.cpp gives with a GGUF file."""
    prompt = path.with_name("prompt.txt")
    prompt.write_bytes(text.encode())
    command = [PROGRAM, "-m", path, "-f", prompt, "--ids", "--no-escape", *flags]
    done = subprocess.run(command, capture_output=True)
    if b"unknown pre-tokenizer type" in done.stderr:
        pytest.skip("this build of llama.cpp is older than the file's pre-tokenizer")
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)
