"""Write the C that cffi generates, and the flags that it is to be compiled with: emit.py FOLDER"""

import runpy
import sys
from pathlib import Path

folder = Path(sys.argv[1])
build = runpy.run_path("csrc/python/build.py")
build["ffi"].emit_c_code(str(folder / "_core.c"))
(folder / "flags.txt").write_text(" ".join([*build["flags"](), "/D_CFFI_NO_LIMITED_API"]))
