"""Opening the pickles of the first release, which name modules that are gone.

Later pickles name only public modules. Each old module gets a stand-in in `sys.modules`, which
looks a name up in the public module that has it today.
"""

import sys

from .imports import import_module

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
