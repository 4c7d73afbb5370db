"""The compiled module: cffi's view of the headers in csrc/."""

from typing import Any

ffi: Any
lib: Any
