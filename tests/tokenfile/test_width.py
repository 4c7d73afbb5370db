"""The width of the ids in a token file."""

import os

import pytest

import bpecore


def test_wide_ids_in_a_16_bit_file(published, tmp_path):
    (source := tmp_path / "in.txt").write_text("a")
    with pytest.raises(ValueError, match="uint16"):
        bpecore.encode_files(
            published("llama3.tiktoken"), source, tmp_path / "t.bin", dtype="uint16"
        )
    assert os.listdir(tmp_path) == ["in.txt"]
