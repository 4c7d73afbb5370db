"""Tells PyInstaller what it cannot see: the modules that are imported by name, and the data files.

An optional library, such as pyarrow, is bundled only if the app itself imports it.
"""

import re
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files  # type: ignore

_PACKAGE = Path(__file__).parent.parent
_LATE_IMPORT = re.compile(r"\b(?:import_module|import_on_use)\((?:globals\(\)|[^()])*\)")
_ABSOLUTE_NAME = re.compile(r'"([a-z_][\w.]*)"')
_WANTED = {*sys.stdlib_module_names, "isal", "regex", "tqdm"}

excludedimports = ["hypothesis", "numpy", "pyarrow"]  # which annotations name
hiddenimports = ["_cffi_backend", "bpecore._native._core"]
for _path in _PACKAGE.rglob("*.py"):
    if _path.parent != Path(__file__).parent:
        _parts = _path.relative_to(_PACKAGE.parent).with_suffix("").parts
        hiddenimports.append(".".join(_parts).removesuffix(".__init__"))
        for _call in _LATE_IMPORT.findall(_path.read_text("utf-8")):
            _names = _ABSOLUTE_NAME.findall(_call)
            hiddenimports += [name for name in _names if name.partition(".")[0] in _WANTED]

datas = collect_data_files("bpecore")
# The command line finds its commands by listing their files.
module_collection_mode = {"bpecore.cli": "pyz+py"}
