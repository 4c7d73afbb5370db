"""The package as `make js` packs it, installed in a project of its own."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def skip_without_tools(folder):
    for program in ("make", "clang", "node", "npm"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH: see docs/guides/javascript.md")
    (folder / "probe.c").write_text("#include <stdlib.h>\nint main(void) { return 0; }\n")
    probe = ["clang", "--target=wasm32-wasi", "probe.c"]
    if subprocess.run(probe, cwd=folder, capture_output=True).returncode:
        pytest.skip("clang cannot build for wasm32-wasi: see docs/guides/javascript.md")


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    build, folder = tmp_path_factory.mktemp("js-build"), tmp_path_factory.mktemp("js-project")
    skip_without_tools(build)
    run("make", "js", f"OUT={build}", cwd=ROOT)
    (tarball,) = build.glob("bpecore-*.tgz")
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", "--no-audit", "--no-update-notifier", tarball, cwd=folder)
    for script in Path(__file__).parent.glob("*.js"):
        shutil.copy(script, folder)
    return folder


@pytest.fixture(scope="session")
def node(project):
    """Run Node in the project, and return what it prints."""
    return lambda *arguments: run("node", *arguments, cwd=project)
