"""A run that is stopped at any file operation leaves the old output or the new one, whole."""

import builtins
import errno
import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from bpecore import encode_files
from bpecore.cli import main

OPERATIONS = [
    *("chmod", "fsync", "link", "listdir", "mkdir", "pwrite", "readlink", "rename", "replace"),
    *("rmdir", "symlink", "unlink"),
]
# Each has as many tokens as the other, so that only their content can show a mix.
OLD, NEW = ["1", "234", "56", "7890"], ["098", "7", "654", "321"]


class Scene:
    """An older output in the folder `out`, and a run that replaces it."""

    def __init__(self, kind, tok, folder):
        self.kind, self.tok, self.folder, self.out = kind, tok, folder, folder / "out"
        self.target = self.out / "t.bin" if kind == "file" else self.out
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

    def decoded(self, capsys):
        arguments = [str(self.folder / "my.model"), str(self.target), "--document=line"]
        assert main(["decode", *arguments]) == 0
        return capsys.readouterr().out.split()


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
    if not (child := os.fork()):
        try:
            stop_at(number, lambda: os.kill(os.getpid(), signal.SIGKILL), pytest.MonkeyPatch())
            scene.run()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.fixture(params=["file", "shards", "export"])
def scene(request, small, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # which only a power cut would miss
    return Scene(request.param, small, tmp_path)


@pytest.fixture(params=["links", "no links"])
def has_links(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no links":  # as on FAT
        monkeypatch.setattr(os, "symlink", refuse)
        monkeypatch.setattr(os, "link", refuse)
    return request.param == "links" and os.name == "posix"


def test_an_error_at_each_operation_leaves_the_old_output(scene, has_links):
    failures = 0
    for number in itertools.count():
        scene.reset()
        stopped, failed = run_with_error(scene, number)
        assert scene.visible() == (scene.old if failed else scene.new), number
        assert not any(path.is_symlink() for path in scene.out.iterdir()), number
        failures += failed
        if not stopped:
            break
    assert failures > 15


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_each_operation_leaves_the_old_output_or_the_new(scene, has_links, capsys):
    seen = set()
    for number in itertools.count():
        scene.reset()
        if not run_with_kill(scene, number):
            break
        found = scene.visible()
        whole = found in (scene.old, scene.new)
        seen.add(found == scene.new)
        if has_links:
            assert whole, number
        elif not whole:
            assert_no_program_is_misled(scene, found)
            if scene.kind != "export":
                assert scene.decoded(capsys) == OLD, number
        scene.run()  # neither a lock nor half a switch is in its way
        assert scene.visible() == scene.new, number
        hidden = [name for name in os.listdir(scene.out) if name.startswith(".")]
        assert all(name.endswith(".receipt") for name in hidden), number
        assert not any(path.is_symlink() for path in scene.out.iterdir()), number
    assert seen == {False, True} and number > 20


def assert_no_program_is_misled(scene, found):
    """Check the state in which files were being replaced one by one."""
    if scene.kind == "file":
        assert any(found.items() <= side.items() for side in (scene.old, scene.new))
        assert "t.bin" in found
    elif scene.kind == "export":
        assert len(found) < len(scene.new)
    else:
        for shard in json.loads(found["shards.json"])["shards"]:
            for name in (shard["file"], f"{shard['file']}.offsets"):
                assert (scene.out / name).read_bytes() == scene.old[Path(name).name]


@pytest.mark.parametrize("scene", ["file", "export"], indirect=True)
def test_a_file_that_cannot_be_replaced_keeps_the_others_old(scene, has_links, monkeypatch):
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
