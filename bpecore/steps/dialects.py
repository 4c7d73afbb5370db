"""How the three regex engines differ: `regex`, tiktoken's and Hugging Face's.

A model's patterns are in the syntax of the `regex` package. Here each anchor and shorthand class of
an engine is defined by a regex of that syntax.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    shorthands: Mapping[str, str]  # outside a class
    class_shorthands: Mapping[str, str]  # inside one, such as `\w` and `[:alpha:]`
    operators: tuple[str, ...]  # between the parts of a class. A dialect with any can nest classes
    flags: Mapping[str, str]  # from its letters to those of `regex`
    code_point: str  # a regex for the escapes that give a code point in hexadecimal
    rare_properties: str  # a regex for the further properties that mean what they do in `regex`


ANY = r"[\s\S]"
# With the flags `m` and `s`
LINE_START = r"(?<![^\n])"
LINE_END = r"(?![^\n])"

_START = f"(?<!{ANY})"
_END = f"(?!{ANY})"
_END_OF_LAST_LINE = rf"(?=\n?{_END})"
_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"
_JOINERS = r"\u200c\u200d"
_HEX_DIGITS = "0-9A-Fa-f"


def _classes(**contents: str) -> dict[str, str]:
    r"""Define `\d` as `d` says and `\D` as all else, and so on."""
    contents |= {"d": r"\p{Nd}", "s": r"\p{White_Space}"}
    classes = {rf"\{letter}": f"[{content}]" for letter, content in contents.items()}
    return classes | {
        rf"\{letter.upper()}": f"[^{content}]" for letter, content in contents.items()
    }


def _posix(**contents: str) -> dict[str, str]:
    classes = {f"[:{name}:]": f"[{content}]" for name, content in contents.items()}
    return classes | {f"[:^{name}:]": f"[^{content}]" for name, content in contents.items()}


def _shorthands(word: str, **contents: str) -> dict[str, str]:
    w = f"[{word}]"
    return _classes(w=word, **contents) | {
        ".": r"[^\n]",
        r"\A": _START,
        r"\z": _END,
        r"\b": f"(?:(?<={w})(?!{w})|(?<!{w})(?={w}))",
        r"\B": f"(?:(?<={w})(?={w})|(?<!{w})(?!{w}))",
    }


REGEX = Dialect(
    name="the regex package",
    shorthands={r"\Z": _END, "^": _START, "$": _END_OF_LAST_LINE} | _shorthands(_WORD + _JOINERS),
    class_shorthands=_classes(w=_WORD + _JOINERS),
    operators=(),
    flags={"i": "i", "m": "m", "s": "s", "x": "x"},
    code_point=r"\\(?:x\w\w|u\w{4}|U\w{8})",
    rare_properties=".*",
)

# fancy-regex, over Rust's regex crate
TIKTOKEN = Dialect(
    name="tiktoken",
    shorthands=_shorthands(_WORD + _JOINERS, h=_HEX_DIGITS) | {"^": _START, "$": _END},
    class_shorthands=_classes(w=_WORD + _JOINERS, h=_HEX_DIGITS)
    | _posix(
        alnum="0-9A-Za-z",
        alpha="A-Za-z",
        ascii=r"\x00-\x7f",
        blank=r"\t ",
        cntrl=r"\x00-\x1f\x7f",
        digit="0-9",
        graph="!-~",
        lower="a-z",
        print=" -~",
        punct=r"!-/:-@\[-`{-~",
        space=r"\t-\r ",
        upper="A-Z",
        word="0-9A-Za-z_",
        xdigit=_HEX_DIGITS,
    ),
    operators=("&&", "--", "~~"),
    flags=REGEX.flags,
    code_point=r"\\(?:[xuU]\{\w{1,8}\}|x\w\w|u\w{4}|U\w{8})",
    rare_properties="(?i:gc|general_?category|sc|script|scx|script_?extensions)[=:].*",
)

# Hugging Face's. Outside a class, its `\w` looks Latin-1 up in a table that has six more numbers.
ONIGURUMA = Dialect(
    name="Hugging Face",
    shorthands=_shorthands(_WORD + "²³¹¼½¾", h=_HEX_DIGITS)
    | {"^": rf"(?:\A|(?<=\n)(?={ANY}))", "$": LINE_END, r"\Z": _END_OF_LAST_LINE},
    class_shorthands=_classes(w=_WORD, h=_HEX_DIGITS)
    | _posix(
        alnum=r"\p{Alphabetic}\p{Nd}",
        alpha=r"\p{Alphabetic}",
        ascii=r"\x00-\x7f",
        blank=r"\t\p{Zs}",
        cntrl=r"\p{Cc}",
        digit=r"\p{Nd}",
        graph=r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}",
        lower=r"\p{Lowercase}",
        print=r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\p{Zs}",
        punct=r"\p{P}\p{S}",
        space=r"\p{White_Space}",
        upper=r"\p{Uppercase}",
        word=_WORD,
        xdigit=_HEX_DIGITS,
    ),
    operators=("&&",),
    flags={"i": "i", "m": "s", "x": "x"},
    code_point=r"\\(?:x\{\w{1,8}\}|x[0-7]\w|u\w{4})",  # from \x80 up, it is one byte of UTF-8
    rare_properties="(?i:in.*|alpha|upper|lower|space)",
)
