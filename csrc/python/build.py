"""Tell cffi what to build. It reads its declarations from the headers, so they exist once."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")  # setuptools runs this from the project's root and wants relative paths
HEADERS = [
    "bpecore.h",
    "core/binding.h",
    "train/train.h",
    "train/paths.h",
    "python/readers/corpus.h",
    "python/readers/vocab.h",
    "python/arrays.h",
    "python/arrow.h",
]
# Debugging symbols would be most of the wheel. With the last two flags, calls go direct and not
# through the loader's table.
FLAGS = ["-std=c11", "-g0", "-fvisibility=hidden", "-fno-plt"]
# Each gains about 5% where the compiler takes it.
OPTIONAL_FLAGS = [
    "-fno-tree-slp-vectorize",  # it turns short scalar steps into slower vector ones
    "-fno-split-paths",  # it turns the choice at the end of a loop into a branch
    # Skylake and its kin decode a loop afresh each time if a jump lies across such a boundary.
    "-Wa,-mbranches-within-32B-boundaries",
]
MICROSOFT_FLAGS = ["/std:c11", "/utf-8"]  # setuptools itself turns optimization on


def is_accepted(flag: str) -> bool:
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler, flag, "-Werror", "-xc", "-c", "-", "-o", f"{folder}/probe.o"]
        try:
            return not subprocess.run(command, input=b"int x;", capture_output=True).returncode
        except OSError:  # no compiler, which the build itself will report
            return False


def flags() -> list[str]:
    if "MSC" in sys.version:  # an extension is built by the compiler that built Python
        return MICROSOFT_FLAGS
    if "-O0" in os.environ.get("CFLAGS", "").split():  # a build for debugging or for tests
        return FLAGS
    return [*FLAGS, "-O3", *filter(is_accepted, OPTIONAL_FLAGS)]


def declarations(header: str) -> str:
    text = re.sub(r"(?s)#ifdef __cplusplus.*?#endif", "", (CSRC / header).read_text("utf-8"))
    return re.sub(r"(?m)^#.*|^BPE_API ", "", text)


ffi = FFI()
ffi.cdef("".join(map(declarations, HEADERS)))
ffi.cdef(  # `find` of a bpe_regex_engine, which bpecore/_native/core.py defines
    'extern "Python" ptrdiff_t bpe_python_find('
    "void *, const char *, size_t, const char *, size_t, size_t *);"
)
ffi.set_source(
    "bpecore._native._core",
    "".join(f'#include "{header}"\n' for header in HEADERS),
    sources=sorted(str(path) for path in CSRC.rglob("*.c") if path.parent.name != "wasm"),
    depends=sorted(map(str, CSRC.rglob("*.h"))),
    libraries=[] if os.name == "nt" else ["m"],  # Unigram's logarithms; the core needs none
    include_dirs=[str(CSRC)],
    define_macros=[("_CFFI_NO_LIMITED_API", None)],  # the glue reads lists and strs in place
    py_limited_api=False,
    extra_compile_args=flags(),
)
