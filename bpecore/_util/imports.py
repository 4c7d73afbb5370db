"""How the package's modules are imported late, and under which module their names are known."""

import os
import sys
import time
from _thread import RLock, get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    T = TypeVar("T")

# ---- Importing on first use ----
#
# `import bpecore` stays light because a feature's module is imported when the feature is first
# used. A child that is forked during such an import would inherit half a module, and a lock whose
# owner it lacks, and would wait for ever. So every late import runs inside `fork_waits`, and
# `os.fork` waits until no other thread is inside. No function of the package has an `import`
# statement of its own. If the import adds a fork hook, as `logging` does, Python runs only the half
# that follows the fork, and may print that it could not release a lock. The child is sound.

_PATIENCE = 30.0  # seconds; a thread that is stuck must not stop every fork for good
_PAUSE = 0.001

_gate = RLock()  # held by a thread that forks, so that none enters meanwhile
_inside: list[int] = []  # a thread's identity, once for each block that it is in


class _ForkWaits:
    """Marks a short block that takes a lock of the whole process. Blocks nest and overlap."""

    def __enter__(self) -> None:
        with _gate:
            _inside.append(get_ident())

    def __exit__(self, *_: object) -> None:
        _inside.remove(get_ident())


fork_waits = _ForkWaits()


def _before_fork() -> None:
    deadline = time.monotonic() + _PATIENCE
    _gate.acquire()
    while set(_inside) - {get_ident()} and time.monotonic() < deadline:
        _gate.release()  # a thread that is inside may have to enter again before it can leave
        try:
            time.sleep(_PAUSE)
        finally:
            _gate.acquire()


def _after_fork_in_parent() -> None:
    _gate.release()


def _after_fork_in_child() -> None:
    global _gate
    _gate = RLock()
    _inside[:] = [thread for thread in _inside if thread == get_ident()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )


def import_module(name: str, package: str | None = None) -> "Any":
    """Do what `importlib.import_module` does, while no other thread can fork."""
    bare = name.lstrip(".")
    with fork_waits:
        if bare == name:
            __import__(name)
            return sys.modules[name]
        return __import__(bare, {"__package__": package}, None, ["__name__"], len(name) - len(bare))


class _LateModule:
    """Stands for a module in another's globals, and puts the real one there when it is used."""

    __slots__ = ("_name", "_namespace")
    _name: str
    _namespace: "dict[str, Any]"

    def __init__(self, name: str, namespace: "dict[str, Any]") -> None:
        object.__setattr__(self, "_name", name)
        object.__setattr__(self, "_namespace", namespace)

    def _load(self) -> object:
        module = import_module(self._name, self._namespace["__package__"])
        self._namespace[self._name.rpartition(".")[2]] = module
        return module

    def __setattr__(self, attribute: str, value: object) -> None:
        setattr(self._load(), attribute, value)

    def __getattr__(self, attribute: str) -> object:
        if attribute.startswith("__"):  # a tool that inspects a module's globals is no use of it
            raise AttributeError(attribute)
        return getattr(self._load(), attribute)


def import_on_use(namespace: "dict[str, Any]", *names: str) -> None:
    """Bind each module under the last part of its name, and import it when it is first used.

    Annotations may name such a module too, and `typing.get_type_hints` then resolves them.

        if TYPE_CHECKING:
            import hashlib
            from . import budget
        else:
            import_on_use(globals(), "hashlib", ".budget")
    """
    for name in names:
        namespace[name.rpartition(".")[2]] = _LateModule(name, namespace)


def require(module: str, extra: str, purpose: str) -> "Any":
    """Import `module`, or say how to install the `extra` that `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module if module.startswith("backports.") else module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}: run `pip install {package}`, "
            f"or `pip install '.[{extra}]'` in bpecore's folder"
        ) from error


# ---- Public addresses ----
#
# A pickle names a class or a function by its `__module__`. If that is where users import it from,
# the file that defines it can move.


def public(thing: "T") -> "T":
    """Decorate a class or a function that `bpecore` itself offers."""
    thing.__module__ = "bpecore"
    return thing


def publish(namespace: "dict[str, Any]") -> None:
    """Have everything that a package's `__all__` lists, and that it holds, name that package."""
    for name in namespace["__all__"]:
        if name in namespace:
            namespace[name].__module__ = namespace["__name__"]


# ---- Pickles of the first release ----
#
# They name modules that are gone. Each gets a stand-in in `sys.modules`, which looks a name up in
# the public module that has it today. That must be so from `import bpecore` on, and a file of its
# own would slow every start.

_MOVED = {
    "bpecore": ("_batch", "_healing", "_offsets", "_stream"),
    "bpecore.analysis": ("_audit", "_compare", "_curve", "_explain", "_page", "_report"),
    "bpecore.sentencepiece": (
        "_conventions",
        "_normalizer",
        "_processor",
        "_trainer",
        "_vocabulary",
    ),
}


class OldState:
    """Receives the attributes of a private object in an old pickle, for its owner to convert."""


def _add_stand_in(public_module: str, old_name: str) -> None:
    def find(name: str) -> object:
        if name in ("_Table", "_Vocabulary"):  # the parts of a `Healing`
            return OldState
        if name == "Vocabulary":  # a processor now stores the tokenizer that this class wrapped
            return lambda tokenizer: tokenizer
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module(public_module), name)

    module = type(sys)(f"{public_module}.{old_name}")
    vars(module)["__getattr__"] = find
    sys.modules[module.__name__] = module


def add_stand_ins() -> None:
    for public_module, old_names in _MOVED.items():
        for old_name in old_names:
            _add_stand_in(public_module, old_name)
