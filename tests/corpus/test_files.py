import os

import pytest

from bpecore.corpus import documents, find


def test_folders_and_globs_are_read_in_sorted_order_and_once(save, tmp_path):
    for name in ("b", "a/z", "a.txt", "a/c/d", ".git/config", "a/.DS_Store"):
        save(name, name)
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    os.mkfifo(tmp_path / "a/pipe")
    assert list(documents(tmp_path)) == [b"a/c/d", b"a/z", b"a.txt", b"b"]
    (tmp_path / "a/loop").unlink()
    (tmp_path / "a/pipe").unlink()
    assert list(documents(f"{tmp_path}/**")) == [b"a/c/d", b"a/z", b"a.txt", b"b"]
    assert list(documents([tmp_path / "b", f"{tmp_path}/*.txt"])) == [b"b", b"a.txt"]


def test_a_real_name_is_not_a_glob(save):
    save("a1", "pattern")
    assert list(documents(save("a[1]", "literal"))) == [b"literal"]


def test_a_name_that_is_not_utf8(save, tmp_path):
    save(os.fsdecode(b"caf\xe9"), "text")
    assert list(documents(tmp_path)) == [b"text"]


@pytest.mark.parametrize(
    ("name", "message"), [("x", "No such file"), ("*.gz", "No file matches"), ("", "No files in")]
)
def test_a_name_that_gives_no_file_is_refused(name, message, tmp_path):
    with pytest.raises(FileNotFoundError, match=message):
        find([tmp_path / name])
