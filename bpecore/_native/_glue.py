"""Loads the glue of csrc/python/ in this module's place.

The glue calls the core directly, so it is a second extension module in the library that cffi
builds. Python finds only the module that a library is named for, and PEP 489 gives this way to
load another.
"""

import sys

from . import _core

# The types are importlib.machinery's, which would take half a millisecond to import.
_loader = type(_core.__spec__.loader)(__name__, _core.__file__)
_module = _loader.create_module(type(_core.__spec__)(__name__, _loader, origin=_core.__file__))
_loader.exec_module(_module)
sys.modules[__name__] = _module
