"""Loads the glue of csrc/python/ in this module's place.

The glue calls the core directly, so it is a second extension module in the library that cffi
builds. Python finds only the module that a library is named for, and PEP 489 gives this way to
load another.
"""

import sys

from . import _core

# These two classes are also in `importlib.machinery`, whose import would take an eighth of ours.
_ExtensionFileLoader, _ModuleSpec = type(_core.__loader__), type(_core.__spec__)

_loader = _ExtensionFileLoader(__name__, _core.__file__)
_module = _loader.create_module(_ModuleSpec(__name__, _loader, origin=_core.__file__))
_loader.exec_module(_module)
sys.modules[__name__] = _module
