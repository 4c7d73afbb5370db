"""Tells PyInstaller what it cannot see: the modules that are imported by name, and the data files.

An optional library, such as pyarrow, is bundled only if the app itself imports it.
"""

import re
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_LATE_IMPORT = re.compile(r"\b(?:import_module|import_on_use)\((?:globals\(\)|[^()])*\)")
_ABSOLUTE_NAME = re.compile(r'"([a-z_][\w.]*)"')
_WANTED = {*sys.stdlib_module_names, "isal", "regex", "tqdm"}
_CODE = {".py", ".pyc", ".pyi", ".pyd", ".so"}


def _modules_of(path: Path) -> list[str]:
    """Name a source file's own module, and those that it imports late."""
    own = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
    calls = _LATE_IMPORT.findall(path.read_text("utf-8"))
    late = [name for call in calls for name in _ABSOLUTE_NAME.findall(call)]
    return [own.removesuffix(".__init__"), *(n for n in late if n.partition(".")[0] in _WANTED)]


hiddenimports = ["_cffi_backend", "bpecore._native._core"]
datas = []
for _path in _PACKAGE.rglob("*"):
    if _path.suffix == ".py" and _path.parent != Path(__file__).parent:
        hiddenimports += _modules_of(_path)
    elif _path.is_file() and _path.suffix not in _CODE:
        datas.append((str(_path), str(_path.parent.relative_to(_PACKAGE.parent))))

excludedimports = ["hypothesis", "numpy", "pyarrow"]  # which annotations name
