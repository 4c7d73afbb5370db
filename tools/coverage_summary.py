"""Print what the tests cover, and fail below the project's floors.

coverage_summary.py CORE.json [PACKAGE.json], from `llvm-cov export` and `coverage json`
"""

import json
import sys
from pathlib import Path

core, *packages = (json.loads(Path(name).read_text("utf-8")) for name in sys.argv[1:])
totals = core["data"][0]["totals"]
figures = [
    ("core lines", totals["lines"]["percent"], 95),
    ("core branches", totals["branches"]["percent"], 90),
    *(("package lines", package["totals"]["percent_covered"], 95) for package in packages),
]
for name, percent, floor in figures:
    print(f"{name:14} {percent:5.1f}%  {'meets' if percent >= floor else 'IS BELOW'} {floor}%")
sys.exit(any(percent < floor for _, percent, floor in figures))
