"""Describe the hardware and the versions behind the figures."""

import os
import platform
import re
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

from bench import CORES
from encoders import OPEN
from trainers import TRAIN

PACKAGES = {"iree": "iree-tokenizer", "quicktok": "quicktok-v1", "splintr": "splintr-rs"}


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()


def first_line(command: str) -> str:
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return done.stdout.partition("\n")[0] or "unknown"


def describe(runs: int) -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    avx2 = ", AVX2" if " avx2" in Path("/proc/cpuinfo").read_text() else ""
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    compiler = first_line("${CC:-cc} --version")
    packages = [PACKAGES.get(name, name) for name in OPEN | TRAIN if name != "bpecore"]
    peers = (f"{name} {version(name)}" for name in sorted(packages))
    return (
        f"- Last run: {time.strftime('%Y-%m-%d')}, with `RUNS={runs}`.\n"
        f"- Hardware: {processor()}{avx2}, {len(CORES)} cores, {memory:.0f} GiB.\n"
        f"- System: {system}, Python {platform.python_version()}, {compiler}.\n"
        f"- Peers: {', '.join(peers)}."
    )
