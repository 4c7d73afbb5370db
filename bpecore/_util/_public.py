"""Giving public classes and functions their public addresses.

A pickle names a class or a function by its `__module__`. If that is where users import it from,
the file that defines it can move.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    T = TypeVar("T")

# The modules that release 0.1.0 named in its pickles, and that are gone.
_RELEASED = ("_batch", "_healing", "_offsets", "_stream")


def public(thing: "T") -> "T":
    """Decorate a class or a function that `bpecore` itself offers."""
    thing.__module__ = "bpecore"
    return thing


def publish(namespace: "dict[str, Any]") -> None:
    """Have everything that a package's `__all__` lists, and that it holds, name that package."""
    for name in namespace["__all__"]:
        if name in namespace:
            namespace[name].__module__ = namespace["__name__"]


class ReleasedState:
    """Receives the attributes of a private object in an old pickle, for its owner to convert."""


def _released_name(name: str) -> object:
    if name in ("_Table", "_Vocabulary"):  # the parts of a `Healing`
        return ReleasedState
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(sys.modules["bpecore"], name)


def answer_for_released_modules() -> None:
    """Let old pickles find their classes."""
    for name in _RELEASED:
        module = type(sys)(f"bpecore.{name}")
        vars(module)["__getattr__"] = _released_name
        sys.modules[module.__name__] = module
