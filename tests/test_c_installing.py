"""The ways in which a C project gets the library: make, CMake and pkg-config. None runs Python."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bpecore

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "encode.c"
MODEL = ROOT / "tests" / "data" / "codepoint-v1.model"
TEXT = "Hello world, café 中文 🦊"
TOOLS = ["cc", "make", "cmake", "pkg-config", "git", "readelf"]
MAJOR, MINOR, PATCH = map(int, re.findall(r"\d+", bpecore.__version__)[:3])
PUBLIC = set(re.findall(r"(?m)^BPE_API .*?(\w+)\(", (ROOT / "csrc/bpecore.h").read_text("utf-8")))

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, TOOLS)),
    reason=f"needs Linux with {', '.join(TOOLS)}",
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Run a command where `python` fails. The library is compiled unoptimized, to be quick."""
    programs = tmp_path_factory.mktemp("programs")
    for name in ("python", "python3"):
        (programs / name).symlink_to(shutil.which("false"))
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "CFLAGS": "-O0"}
    environment.pop("MAKEFLAGS", None)  # an outer make's variables must not reach the inner one

    def run(*command, fails=False, **variables):
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run


def assert_encodes(run, program, **variables):
    ids = list(map(int, run(program, MODEL, TEXT, **variables).split()))
    assert ids == bpecore.load(MODEL).encode(TEXT)


def configure(run, folder, *options, fails=False):
    return run("cmake", "-S", ROOT / "tests" / "c" / "project", "-B", folder, *options, fails=fails)


def symbols(run, library, visibility):
    listing = run("readelf", "--wide", "--symbols", library)
    return set(re.findall(rf"(?m)GLOBAL +{visibility} +\d+ (\w+)$", listing))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_fetch_content_from_a_git_url(run, tmp_path):
    origin, build = tmp_path / "origin", tmp_path / "build"
    for folder in ("csrc", "tools"):
        shutil.copytree(ROOT / folder, origin / folder)
    shutil.copy(ROOT / "CMakeLists.txt", origin)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Add the library")
    configure(run, build, f"-DURL={origin.as_uri()}")
    run("cmake", "--build", build)
    assert_encodes(run, build / "encode")
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()  # the user's project did not ask to install bpecore


def test_add_subdirectory_optimizes_unless_told_otherwise(run, tmp_path):
    def levels(*options):
        configure(run, tmp_path, f"-DFOLDER={ROOT}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=1", *options)
        return set(re.findall(r" -O\w", (tmp_path / "compile_commands.json").read_text()))

    assert levels() == {" -O0"}
    assert levels("-DCMAKE_C_FLAGS=") == {" -O3"}
    assert levels("-DCMAKE_BUILD_TYPE=Debug") == set()


def make(run, build, *arguments):
    run("make", "-C", ROOT, f"OUT={build}", *arguments)


def check_shared_library(run, prefix):
    library = prefix / "lib" / "libbpecore.so"
    assert library.resolve().name == f"libbpecore.so.{bpecore.__version__}"
    assert f"soname: [libbpecore.so.{MAJOR}]" in run("readelf", "--dynamic", library)
    assert symbols(run, library, "DEFAULT") == PUBLIC


def check_pkg_config(run, prefix, folder):
    path = {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    assert run("pkg-config", "--modversion", "bpecore", **path).strip() == bpecore.__version__
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "bpecore", **path))
    run("cc", EXAMPLE, *flags, "-o", folder / "encode")
    assert_encodes(run, folder / "encode", LD_LIBRARY_PATH=str(prefix / "lib"))


def check_find_package(run, prefix, folder):
    path = f"-DCMAKE_PREFIX_PATH={prefix}"
    for later in (f"{MAJOR}.{MINOR + 1}", f"{MAJOR + 1}"):
        assert "requested version" in configure(run, folder, path, f"-DVERSION={later}", fails=True)
    configure(run, folder, path, f"-DVERSION={MAJOR}.{MINOR}")
    run("cmake", "--build", folder)
    assert_encodes(run, folder / "encode")


def check_version(run, prefix, folder):
    (source := folder / "version.c").write_text(
        "#include <stdio.h>\n#include <bpecore.h>\n"
        'int main(void) { printf("%s %d", BPE_VERSION_STRING, bpe_version()); }\n'
    )
    run("cc", source, f"-I{prefix}/include", prefix / "lib" / "libbpecore.a", "-o", folder / "v")
    assert run(folder / "v") == f"{bpecore.__version__} {MAJOR * 10000 + MINOR * 100 + PATCH}"


def check_installed(run, prefix, folder):
    assert files_in(prefix / "include") == {"bpecore.h"}
    check_shared_library(run, prefix)
    check_pkg_config(run, prefix, folder)
    check_find_package(run, prefix, folder / "project")


def test_cmake_installs(run, tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "my prefix"
    run("cmake", "-S", ROOT, "-B", build, "-DBUILD_SHARED_LIBS=ON", "-DCMAKE_INSTALL_LIBDIR=lib")
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", prefix)
    check_installed(run, prefix, tmp_path)


def test_make_installs_and_uninstalls(run, tmp_path):
    build, stage, prefix = tmp_path / "build", tmp_path / "stage", tmp_path / "my prefix"
    make(run, build, "install", f"DESTDIR={stage}", f"PREFIX={prefix}")
    Path(f"{stage}{prefix}").rename(prefix)  # as a package manager does
    assert not files_in(stage)
    check_installed(run, prefix, tmp_path)

    check_version(run, prefix, tmp_path)

    archive = prefix / "lib" / "libbpecore.a"
    assert symbols(run, archive, "DEFAULT") == PUBLIC
    assert {name[:4] for name in symbols(run, archive, "HIDDEN")} == {"bpe_"}
    run("cc", EXAMPLE, f"-I{prefix}/include", archive, "-o", tmp_path / "static")
    assert_encodes(run, tmp_path / "static")

    make(run, build, "uninstall", f"PREFIX={prefix}")
    assert not files_in(prefix)
