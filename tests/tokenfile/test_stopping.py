"""A run that is stopped at any file operation loses nothing, and leaves no mix that passes."""

import builtins
import errno
import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import bpecore
from bpecore import encode_files
from bpecore.cli import main
from bpecore.storage import publishing
from bpecore.storage.stores import Disk

OPERATIONS = [
    *("chmod", "fsync", "link", "listdir", "mkdir", "rename", "replace", "rmdir", "unlink"),
]
# Each has as many tokens as the other, so that only their content can show a mix.
OLD, NEW = ["1", "234", "56", "7890"], ["098", "7", "654", "321"]


class Scene:
    """An older output in the folder `out`, and a run that replaces it."""

    def __init__(self, kind, tok, folder):
        self.kind, self.tok, self.folder, self.out = kind, tok, folder, folder / "out"
        self.target = self.out / "t.bin" if kind == "file" else self.out
        self.main = {"file": "t.bin", "shards": "shards.json", "export": "vocab.json"}[kind]
        self.smaller = tok.shrink(280)
        tok.save(folder / "my.model")
        for name, lines in [("old", OLD), ("new", NEW)]:
            (folder / f"{name}.txt").write_text("\n".join(lines))
        self.out.mkdir()
        self.run("old")
        self.old = self.visible()
        shutil.copytree(self.out, folder / "saved")
        self.run()
        self.new = self.visible()
        assert self.old != self.new

    def run(self, which="new"):
        if self.kind == "export":
            tok = self.tok if which == "new" else self.smaller
            return tok.export(self.out, "gpt2")
        # The new output adds some names and takes others away.
        options = {
            "document": "line",
            "threads": 1,
            "index": None if which == "old" else "megatron",
        }
        if self.kind == "shards":
            options["shard_size"] = 4 if which == "old" else 99
        return encode_files(self.tok, self.folder / f"{which}.txt", self.target, **options)

    def reset(self):
        shutil.rmtree(self.out)
        shutil.copytree(self.folder / "saved", self.out)

    def visible(self):
        """What any program finds that opens the files by their names."""
        files = [path for path in self.out.iterdir() if not path.name.startswith(".")]
        return {path.name: path.read_bytes() for path in files if path.exists()}

    def is_refused_by_readers(self):
        if self.kind == "export":
            return main(["show", str(self.out), "text"]) == 1
        return main(["decode", str(self.folder / "my.model"), str(self.target)]) == 1


def stop_at(number, stop, patch):
    """Call `stop` in place of the file operation `number`. Return a list that tells if it was."""
    count, stopped = itertools.count(), []

    def counted(operation):
        def call(*args, **options):
            if next(count) == number:
                stopped.append(operation)
                stop()
            return operation(*args, **options)

        return call

    for name in OPERATIONS:
        if hasattr(os, name):
            patch.setattr(os, name, counted(getattr(os, name)))
    patch.setattr(builtins, "open", counted(open))
    return stopped


def run_with_error(scene, number):
    """Return whether the run was stopped, and whether it failed."""

    def fail():
        raise OSError(errno.EIO, "Input/output error")

    with pytest.MonkeyPatch.context() as patch:
        stopped = stop_at(number, fail, patch)
        try:
            scene.run()
        except OSError:
            return bool(stopped), True
    return bool(stopped), False


def run_with_kill(scene, number):
    """Return whether the run was stopped.

    A kill leaves the files as they are at that instant. So they are copied then, and the copy is
    put in their place after the run. This needs no fork, which Windows lacks.
    """
    snapshot = scene.folder / "snapshot"

    def kill():
        patch.undo()
        # Windows cannot read a locked file. A killed run's lock file is empty.
        shutil.copytree(scene.out, snapshot, ignore=shutil.ignore_patterns("lock"))
        for lock in scene.out.rglob("lock"):
            (snapshot / lock.relative_to(scene.out)).touch()
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
        stopped = stop_at(number, kill, patch)
        scene.run()
    if stopped:
        shutil.rmtree(scene.out)
        snapshot.rename(scene.out)
    return bool(stopped)


@pytest.fixture(params=["file", "shards", "export"])
def scene(request, small, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # which only a power cut would miss
    return Scene(request.param, small, tmp_path)


@pytest.fixture(params=["links", "no links"])
def hard_links(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no links":  # as on FAT
        monkeypatch.setattr(os, "link", refuse)


def test_an_error_at_each_operation_leaves_the_old_output(scene, hard_links):
    failures = 0
    for number in itertools.count():
        scene.reset()
        stopped, failed = run_with_error(scene, number)
        assert scene.visible() == (scene.old if failed else scene.new), number
        failures += failed
        if not stopped:
            break
    assert failures > 15


def test_a_kill_at_each_operation_loses_nothing_and_misleads_nobody(scene, hard_links):
    seen = set()
    for number in itertools.count():
        scene.reset()
        if not run_with_kill(scene, number):
            break
        found = scene.visible()
        seen.add("old" if found == scene.old else "new" if found == scene.new else "mixed")
        if found not in (scene.old, scene.new):
            assert scene.main not in found and scene.is_refused_by_readers(), number
            with publishing.open_output(str(scene.out / scene.main)):  # as each run begins
                assert scene.visible() == scene.old, number
        scene.run()  # neither a lock nor a journal is in its way
        assert scene.visible() == scene.new, number
        hidden = [name for name in os.listdir(scene.out) if name.startswith(".")]
        assert all(name.endswith(".receipt") for name in hidden), number
    assert seen == {"old", "mixed", "new"} and number > 20


def test_an_edit_in_place_can_be_run_again_after_a_kill(small, tmp_path, monkeypatch):
    small.export(tmp_path, "gpt2")  # so that a reader has other files to fall back on
    small.export(tmp_path, "huggingface")
    edit = ["edit", str(tmp_path), str(tmp_path), "--add-special-token=<|tool|>"]

    def die_before_the_main_file(disk, source, target, copy=Disk.copy):
        if Path(target) == tmp_path / "tokenizer.json":
            raise KeyboardInterrupt
        copy(disk, source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Disk, "copy", die_before_the_main_file)
        assert main(edit) == 130
    with pytest.raises(bpecore.ModelError, match=r"export of tokenizer\.json has not ended"):
        bpecore.load(tmp_path)
    assert main(edit) == 0
    assert "<|tool|>" in bpecore.load(tmp_path).special_tokens


@pytest.mark.parametrize("scene", ["file", "export"], indirect=True)
def test_a_file_that_cannot_be_replaced_keeps_the_others_old(scene, hard_links, monkeypatch):
    """Windows refuses so while another program has the file mapped."""
    replace = os.replace
    for busy in scene.old:
        scene.reset()

        def refuse(source, target, busy=busy):
            if os.path.basename(target) == busy:
                raise PermissionError(errno.EACCES, "Access is denied", source, None, target)
            replace(source, target)

        def unlink(path, busy=busy, unlink=os.unlink, **options):
            if Path(path) == scene.out / busy:
                raise PermissionError(errno.EACCES, "Access is denied", path)
            unlink(path, **options)

        with monkeypatch.context() as patch, pytest.raises(PermissionError):
            patch.setattr(os, "replace", refuse)
            patch.setattr(os, "unlink", unlink)
            scene.run()
        assert scene.visible() == scene.old, busy
