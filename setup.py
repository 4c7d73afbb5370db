"""Build the C core through cffi. Everything else is declared in pyproject.toml."""

from setuptools import setup

setup(cffi_modules=["csrc/python/build.py:ffi"])
