"""Translating regexes between Oniguruma, which Hugging Face uses, and the `regex` package.

Only constructs that are known to agree, or that have an exact translation, get through.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..errors import ModelError

_PART = re.compile(
    r"\\[pP]\{[^}]*\}|\\x\{[0-9a-fA-F]{1,6}\}|\\x[0-7][0-9a-fA-F]|\\u[0-9a-fA-F]{4}"
    r"|\\U[0-9a-fA-F]{8}|\\.|.",
    re.DOTALL,
)
_REPEAT = re.compile(r"(?:[*+?]|\{(?:\d+(?:,\d*)?|,\d+)\})[?+]?")
_GROUP = re.compile(r"\((?![?*])|\(\?(?:[:=!>]|<[=!]|i:)")
# The engines fold case differently around i, and where two letters fold to one, as in ß.
_CASELESS = re.compile(r"\(\?i:(?:(?!s[st]|f[fl])[a-hj-z'’|\[\]])*\)")
_SAME_ESCAPES = re.compile(r"\\(?:[rntfvasSdDA]|[xu]\w+|[\W_])", re.ASCII)
_POSIX = {"alnum", "blank", "cntrl", "graph", "print", "punct", "word", "xdigit"}

_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"
_BREAKS = {"\r": r"\r", "\n": r"\n"}


def _word_escapes(extra: str) -> dict[str, str]:
    word = f"[{_WORD}{extra}]"
    edge = f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
    return {r"\w": word, r"\W": f"[^{_WORD}{extra}]", r"\b": edge}


# What each engine's construct becomes in the other: outside a class, and inside one.
_FROM = _word_escapes("²³¹¼½¾") | {
    "^": r"(?:\A|(?<=\n)(?!\Z))",
    "$": r"(?=\n|\Z)",
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\h": "[0-9a-fA-F]",
}
_FROM_IN_CLASS = {r"\w": _WORD, r"\h": "0-9a-fA-F"}
_TO = _word_escapes(r"\u200c\u200d") | {"^": r"\A", "$": r"(?=\n?\z)", r"\Z": r"\z", r"\z": r"\z"}
_TO_IN_CLASS = {r"\w": _WORD + r"\u200c\u200d", "[": r"\["}


def from_oniguruma(pattern: str) -> str:
    return _translate(pattern, _FROM, _FROM_IN_CLASS, reading=True)


def to_oniguruma(pattern: str) -> str:
    return _translate(pattern, _TO, _TO_IN_CLASS, reading=False)


def escape(text: str) -> str:
    """Return a regex for `text` that both engines read alike."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def _translate(
    pattern: str, outside: Mapping[str, str], inside: Mapping[str, str], *, reading: bool
) -> str:
    out: list[str] = []
    groups: list[int] = []  # where each open group starts in `out`
    at = atom = depth = 0  # `atom` is where the last repeatable thing starts; `depth` is of classes

    def refuse(part: str) -> ModelError:
        return ModelError(f"{part!r} in the regex {pattern[:200]!r} is not supported")

    while match := _PART.match(pattern, at):
        part = text = match[0]
        if depth and part not in inside and part in "[]&":
            if pattern.startswith(("[^", "[:", "[]", "&&"), at):
                raise refuse(pattern[at : at + 2])
            depth += {"[": 1, "]": -1, "&": 0}[part]
            if depth and part != "&":  # a nested class is a union, so its brackets can go
                if "-" in pattern[at - 1] + pattern[at + 1 : at + 2]:
                    raise refuse(pattern[at - 1 : at + 2])
                text = ""
        elif depth:
            if pattern.startswith("[:", at):
                raise refuse("[:")
            text = inside.get(part) or _single(part, reading) or ""
            if not text:
                raise refuse(part)
        elif repeat := _REPEAT.match(pattern, at):
            part = text = repeat[0]
            if not out or _REPEAT.match(pattern, repeat.end()):
                raise refuse(pattern[at : repeat.end() + 1])
            # Oniguruma reads `{1,3}+` and `{2}?` as a repeat of a repeat.
            if part.endswith("}+") or (part.endswith("}?") and "," not in part):
                out[atom] = ("(?:" if reading or part[-1] == "?" else "(?>") + out[atom]
                text = part[:-1] + ")" + (part[-1] if reading else "")
        elif part == "(":
            group = _GROUP.match(pattern, at)
            if not group or (group[0] == "(?i:" and not _CASELESS.match(pattern, at)):
                raise refuse(pattern[at : at + 4])
            part = text = group[0]
            groups.append(len(out))
        elif part == ")" and groups:
            atom = groups.pop()
        elif part == "[":
            part = text = "[^" if pattern.startswith("[^", at) else "["
            if pattern.startswith("]", at + len(part)):
                raise refuse(part + "]")
            atom, depth = len(out), 1
        else:
            atom = len(out)
            text = outside.get(part) or _single(part, reading) or ""
            if not text or (part == "{" and not reading):
                raise refuse(part)
            text = r"\{" if part == "{" else text
        out.append(text)
        at += len(part)
    return "".join(out)


def _single(part: str, reading: bool) -> str | None:
    """Translate a character or an escape."""
    if part[0] != "\\":
        return _BREAKS.get(part, part)
    if part.startswith((r"\p{", r"\P{")):
        name = part[3:-1].lstrip("^").lower()
        return part if name.replace("_", "").isalpha() and name not in _POSIX else None
    if part.startswith(r"\x{"):
        return rf"\U{int(part[3:-1], 16):08x}"
    if part.startswith(r"\U") and len(part) > 2:
        return None if reading else rf"\x{{{part[2:].lstrip('0') or 0}}}"
    return part if _SAME_ESCAPES.fullmatch(part) else None
