"""Loads the glue of csrc/python/ in this module's place.

The glue calls the core directly, so it is a second extension module in the library that cffi
builds. Python finds only the module that a library is named for, and PEP 489 gives this way to
load another.
"""

import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

from . import _core

_loader = ExtensionFileLoader(__name__, _core.__file__)
_module = _loader.create_module(ModuleSpec(__name__, _loader, origin=_core.__file__))
_loader.exec_module(_module)
sys.modules[__name__] = _module
