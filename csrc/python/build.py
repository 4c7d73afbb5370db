"""Tell cffi what to build. It reads its declarations from the headers, so they exist once."""

import re
import sys
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")  # setuptools runs this from the project's root and wants relative paths
HEADERS = ["bpecore.h", "binding.h", "train/train.h", "python/module.h"]
# Debugging symbols would be most of the wheel. With the last two flags, calls go direct and not
# through the loader's table.
FLAGS = ["-std=c11", "-O3", "-g0", "-fvisibility=hidden", "-fno-plt"]


def declarations(header: str) -> str:
    text = re.sub(r"(?s)#ifdef __cplusplus.*?#endif", "", (CSRC / header).read_text("utf-8"))
    return re.sub(r"(?m)^#.*", "", text)


ffi = FFI()
ffi.cdef("".join(map(declarations, HEADERS)))
ffi.set_source(
    "bpecore._core",
    "".join(f'#include "{header}"\n' for header in HEADERS),
    sources=sorted(map(str, CSRC.rglob("*.c"))),
    depends=sorted(map(str, CSRC.rglob("*.h"))),
    include_dirs=[str(CSRC)],
    define_macros=[("Py_LIMITED_API", "0x030b0000")],
    py_limited_api=True,
    extra_compile_args=[] if sys.platform == "win32" else FLAGS,
)
