"""Checks of the kinds of argument that Python would otherwise misread without a word."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


def _is_number(value: object) -> bool:
    """Tell bools, integers and floats, NumPy's included, from text and collections."""
    return hasattr(value, "__float__") and not hasattr(value, "__len__")


def switch(name: str, value: object) -> bool:
    """Read an option that is on or off. To Python, "false", a set or a function would mean on."""
    if _is_number(value) or not value:
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r:.60}")


def integer(name: str, value: Any) -> int:
    """Read an integer of any type. `True` is refused, as a sign that a switch was expected."""
    if value is True or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    return int(value.__index__())


def whole_number(name: str, value: Any, least: int) -> int:
    """Read a size or a count that is at least `least`."""
    if value is True or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r:.60}")
    return int(value)


def marker(name: str, value: Any, own_id: int | None, specials: Mapping[str, int]) -> int | None:
    """Return the id that `bos=` or `eos=` asks for, if any. `own_id` is the model's own marker.

    0 and 1 are false and true, so no other id than the model's own can be given as a number.
    """
    if isinstance(value, str) and value:
        if value not in specials:
            raise ValueError(f"{name}={value!r:.60} is not a special token: {listing(specials)}")
        return specials[value]
    if value is None or isinstance(value, str):
        return None
    if not _is_number(value):
        raise TypeError(f"{name} must be True, False or a special token's text, not {value!r:.60}")
    if value == 0:
        return None
    if value != 1 and value != own_id:
        raise ValueError(
            f"{name}={value!r} is not this model's {name.upper()} id: pass True for its own "
            "token, or the text of another special token"
        )
    if own_id is None:
        raise ValueError(
            f"{name}=True, but this model has no {name.upper()} token: "
            "pass the text of one of its special tokens"
        )
    return own_id


def listing(specials: Mapping[str, int]) -> str:
    """Say which special tokens there are, for an error's message."""
    most = 8
    shown = [repr(name) for name in list(specials)[:most]]
    if len(specials) > most:
        shown.append("...")
    return f"this model has {', '.join(shown) or 'none'}"


def refuse_table(name: str, value: object) -> None:
    """Refuse a dict or a table of any library, since iterating over one does not give its texts."""
    kind = type(value)
    if isinstance(value, dict) or hasattr(kind, "columns") or hasattr(kind, "column_names"):
        is_table = True
    else:  # any other mapping; a pandas Series has keys too, but is a column
        is_table = hasattr(kind, "keys") and not hasattr(kind, "dtype")
    if is_table:
        raise TypeError(
            f"{name} must hold texts, but is a {kind.__name__}: pass the column, as in "
            f'{name}["text"]'
        )
