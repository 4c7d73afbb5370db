"""Describe the hardware, the versions and the corpora behind the figures."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import corpora
from bench import CORES
from encoders import OPEN
from trainers import TRAIN


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()


def first_line(command: str) -> str:
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return done.stdout.partition("\n")[0] or "unknown"


def describe() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    avx2 = ", AVX2" if " avx2" in Path("/proc/cpuinfo").read_text() else ""
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    compiler = first_line("${CC:-cc} --version")
    libraries = (f"{name} {version(name)}" for name in OPEN | TRAIN)
    sizes = (f"{name} {corpora.path(name).stat().st_size / 1e6:.0f} MB" for name in corpora.NAMES)
    return (
        f"- Hardware: {processor()}{avx2}, {len(CORES)} cores, {memory:.0f} GiB.\n"
        f"- System: {system}, Python {platform.python_version()}, {compiler}.\n"
        f"- Libraries: {', '.join(libraries)}.\n"
        f"- Corpora: {', '.join(sizes)}."
    )
