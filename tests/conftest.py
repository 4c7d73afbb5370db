"""Settings and fixtures that every test shares."""

import os
import shutil
import tarfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from chromium import Browser
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Hypothesis would draw constants from whichever of our modules earlier tests have imported, and so
# try other examples in each parallel run.
providers.is_local_module_file = lambda path: False
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("brief", settings.get_profile("quick"), max_examples=30)
settings.register_profile("deep", settings.get_profile("quick"), max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
os.environ["TIKTOKEN_CACHE_DIR"] = ""  # tiktoken would serve a rewritten file from its cache


@pytest.fixture(scope="session")
def model_path():
    """Find a published model by its file name, or skip the test."""

    def find(name):
        folder = os.environ.get("BPECORE_MODELS")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"set BPECORE_MODELS to a folder that holds {name}")
        return Path(folder) / name

    return find


@pytest.fixture(scope="session")
def published(model_path):
    """Load a published model by its file name, once."""
    import bpecore

    return cache(lambda name: bpecore.load(model_path(name)))


@pytest.fixture(scope="session")
def prose():
    """About 700 KB of English with code in it: Python's own help topics."""
    from pydoc_data.topics import topics

    return "\n".join(topics.values())


@pytest.fixture(scope="session")
def family_folder(model_path, tmp_path_factory):
    """Find a published family's folder by its name, or skip the test. Do not write there."""
    archive = model_path("families.tar.xz")
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_folder = run_folder.parent
    unpacked = run_folder / "families"
    if not unpacked.exists():
        scratch = tmp_path_factory.mktemp("unpacking")
        with tarfile.open(archive) as packed:
            packed.extractall(scratch, filter="data")
        with suppress(OSError):  # another worker was quicker
            (scratch / "families").rename(unpacked)
    return lambda name: unpacked / name


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH: install Debian's package of that name")
    browser = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()
