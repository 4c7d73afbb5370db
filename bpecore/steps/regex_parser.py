"""Parsing a regex of any dialect into a tree that means the same in every dialect.

Flags, shorthands and anchors are gone from the tree: every class is a set of code points, and every
anchor is a look-around. So two regexes whose trees are equal have the same matches.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

from . import characters
from .characters import CharSet
from .dialects import ANY, LINE_END, LINE_START, ONIGURUMA, REGEX, TIKTOKEN, Dialect

# ---- The tree ----


@dataclass(frozen=True)
class Node:
    spelling: str = field(default="", compare=False, kw_only=True)  # in the regex it came from


@dataclass(frozen=True)
class Char(Node):
    among: CharSet


@dataclass(frozen=True)
class Series(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Choice(Node):
    items: tuple[Node, ...]  # the first that leads to a match wins


@dataclass(frozen=True)
class Repeat(Node):
    item: Node
    least: int
    most: int | None
    lazy: bool


@dataclass(frozen=True)
class Atomic(Node):
    """An atomic group, or a possessive repeat."""

    item: Node


@dataclass(frozen=True)
class Look(Node):
    item: Node
    behind: bool
    negated: bool


@dataclass(frozen=True)
class Reference(Node):
    group: int


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Series | Choice):
        return node.items
    return (node.item,) if isinstance(node, Repeat | Atomic | Look) else ()


def descendants(node: Node) -> list[Node]:
    """Return `node` and all that is under it."""
    nodes = [node]
    for parent in nodes:
        nodes.extend(children(parent))
    return nodes


def can_be_empty(node: Node) -> bool:
    match node:
        case Char():
            return False
        case Look() | Repeat(least=0):
            return True
        case Choice(items):
            return any(map(can_be_empty, items))
    return all(map(can_be_empty, children(node)))


# ---- The parser ----


class Unsupported(Exception):
    """A regex is invalid, or holds a construct that is not handled. The argument says which."""


@lru_cache(maxsize=256)
def parse(pattern: str, dialect: Dialect = REGEX) -> Node:
    parser = _Parser(pattern, dialect)
    tree = parser.choice()
    if parser.at < len(pattern):
        raise Unsupported(")")
    return tree


_MOST_DEPTH = 64  # of groups and classes, so that a tree can be walked by recursion
_CONTROLS = {r"\a": "\a", r"\f": "\f", r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\v": "\v"}
_SIMPLE_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_REPEAT = r"[*+?]|\{(?:\d{1,6}(?:,\d{0,6})?|,\d{1,6})\}"
_FLAGGED = {("^", "m"): LINE_START, ("$", "m"): LINE_END, (".", "s"): ANY}
_OPERATIONS = {
    "&&": characters.intersection,
    "--": characters.difference,
    "~~": characters.in_only_one,
}


@cache
def _compiled(syntax: str) -> re.Pattern[str]:
    return re.compile(syntax, re.ASCII | re.DOTALL)


@cache
def _long_foldings() -> dict[str, str]:
    """Return the characters that fold to several, as ß does to ss. Oniguruma matches those."""
    cased = characters.members(characters.named("Cased"))
    return {char: char.casefold() for char in cased if len(char.casefold()) > 1}


class _Parser:
    """Recursive descent. Each method reads one construct at `at`, and moves past it."""

    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self.pattern = pattern
        self.dialect = dialect
        self.at = 0
        self.depth = 0
        self.flags: frozenset[str] = frozenset()
        self.caseless_letters = ""  # the last few, folded

    def take(self, syntax: str) -> str:
        """Move past what the regex `syntax` matches here, and return it."""
        match = _compiled(syntax).match(self.pattern, self.at)
        if not match:
            return ""
        self.at = match.end()
        return match[0]

    def sees(self, *texts: str) -> bool:
        return self.pattern.startswith(texts, self.at)

    def refuse(self, start: int) -> Unsupported:
        return Unsupported(self.pattern[start : max(self.at, start + 2)])

    def descend(self) -> None:
        self.depth += 1
        if self.depth > _MOST_DEPTH:
            raise Unsupported(f"nesting more than {_MOST_DEPTH} deep")

    def skip_comments(self) -> None:
        if "x" in self.flags:
            self.take(r"(?:[ \t\r\n]|#[^\n]*)*")
            if self.pattern[self.at : self.at + 1].isspace():  # the engines disagree on the others
                raise self.refuse(self.at)

    # ---- Structure ----

    def choice(self) -> Node:
        items = [self.series()]
        while self.take(r"\|"):
            self.caseless_letters = ""
            items.append(self.series())
        return items[0] if len(items) == 1 else Choice(tuple(items))

    def series(self) -> Node:
        items: list[Node] = []
        self.skip_comments()
        while self.at < len(self.pattern) and not self.sees("|", ")"):
            if flags := self.take(r"\(\?[a-z]*-?[a-z]+\)"):
                self.set_flags(flags)
                if self.dialect is ONIGURUMA:  # there, `a(?i)b|c` is `a(?i:b|c)`
                    self.descend()
                    items.append(self.choice())
                    self.depth -= 1
            else:
                items.append(self.repeated())
            self.skip_comments()
        return items[0] if len(items) == 1 else Series(tuple(items))

    def set_flags(self, opening: str) -> None:
        on, _, off = opening[2:-1].partition("-")
        letters = self.dialect.flags
        if not set(on + off) <= set(letters):
            raise Unsupported(opening)
        self.flags = self.flags.union(map(letters.__getitem__, on))
        self.flags = self.flags.difference(map(letters.__getitem__, off))

    def repeated(self) -> Node:
        start = self.at
        node = replace(self.atom(), spelling=self.pattern[start : self.at])
        self.skip_comments()
        repeat = self.take(_REPEAT)
        if not repeat:
            return node
        is_counted = repeat not in _SIMPLE_REPEATS
        least, most = _counts(repeat) if is_counted else _SIMPLE_REPEATS[repeat]
        suffix = self.take("[?+]")
        if self.dialect is ONIGURUMA and is_counted and (suffix == "+" or "," not in repeat):
            node = self.repeat(node, least, most, lazy=False)
            if suffix:  # there, `{1,3}+` and `{2}?` are repeats of repeats
                node = self.repeat(node, *_SIMPLE_REPEATS[suffix], lazy=False)
        else:
            node = self.repeat(node, least, most, lazy=suffix == "?")
            if suffix == "+":
                node = Atomic(node)
        return replace(node, spelling=self.pattern[start : self.at])

    def repeat(self, item: Node, least: int, most: int | None, lazy: bool) -> Node:
        # `regex` ends a loop after a turn that matches nothing. Rust never does, and Oniguruma not
        # always if the turns are counted. Neither repeats an anchor.
        if self.dialect is not REGEX and can_be_empty(item):
            is_alike = most == 1 or (self.dialect is ONIGURUMA and most in (least, None))
            if not is_alike or _offers_anchor(item) or item == Series(()):
                raise Unsupported(f"a repeat of {item.spelling}")
        return Repeat(item, least, most, lazy and least != most)

    def atom(self) -> Node:
        start = self.at
        if self.sees("("):
            return self.group()
        if self.sees("*", "+", "?") or self.take(r"\{[\d\s,deis]"):  # `{e<=1}` is fuzzy matching
            raise self.refuse(start)
        if self.sees("{") and self.dialect is TIKTOKEN and self.pattern[:start].endswith("\\b"):
            raise self.refuse(start - 2)
        for name in (self.pattern[start], self.pattern[start : start + 2]):
            if definition := self.dialect.shorthands.get(name):
                self.at += len(name)
                if self.dialect is not ONIGURUMA or name == ".":
                    for flag in self.flags:
                        definition = _FLAGGED.get((name, flag), definition)
                return parse(definition)
        if "i" not in self.flags and (reference := self.take(r"\\[1-9](?!\d)")):
            return Reference(int(reference[1]))
        return Char(self.one_character())

    def group(self) -> Node:
        start, outer_flags = self.at, self.flags
        opening = self.take(r"\((?:\?(?:[=!>]|<[=!]|<\w+>|P<\w+>|[a-z]*(?:-[a-z]+)?:)|(?![?*]))")
        if not opening or (opening.startswith("(?P") and self.dialect is ONIGURUMA):
            raise Unsupported(self.pattern[start : start + 4])
        if opening.endswith(":"):
            self.set_flags(opening)
        self.descend()
        node = self.choice()
        self.depth -= 1
        if not self.take(r"\)"):
            raise Unsupported(opening)
        if self.dialect is TIKTOKEN and self.flags != outer_flags and not opening.endswith(":"):
            raise self.refuse(start)  # there, flags outlive such a group
        self.flags = outer_flags
        if opening in ("(?=", "(?!", "(?<=", "(?<!"):
            return Look(node, behind="<" in opening, negated="!" in opening)
        return Atomic(node) if opening == "(?>" else node

    # ---- Characters ----

    def one_character(self) -> CharSet:
        """Read a class, a property or a literal character."""
        start = self.at
        if self.sees("["):
            chars, negated = self.bracketed()
        else:
            chars, negated = self.property() or (characters.of(self.literal()), False)
        spelling = self.pattern[start : self.at]
        if "i" in self.flags:
            # `regex` has rules of its own for properties and for the letter i, so it is asked.
            is_plain = spelling.isascii() and "\\" not in spelling and "[:" not in spelling
            folded = characters.in_any_case(chars)
            if self.dialect is REGEX and (not is_plain or characters.contains(folded, ord("i"))):
                exact = characters.complement(chars) if negated else chars
                spelling = r"\ " if spelling == " " else spelling
                return characters.matched_by_regex_in_any_case(spelling, exact)
            if self.dialect is not ONIGURUMA:
                chars = folded
            elif not spelling.startswith((r"\p", r"\P")):  # there, a lone property keeps its case
                chars = folded
                if not negated:
                    self.refuse_long_foldings(chars, spelling)
        return characters.complement(chars) if negated else chars

    def refuse_long_foldings(self, chars: CharSet, spelling: str) -> None:
        if not spelling.startswith("["):
            self.caseless_letters = self.caseless_letters[-2:] + chr(chars[0]).casefold()
        for char, folding in _long_foldings().items():
            if characters.contains(chars, ord(char)) or self.caseless_letters.endswith(folding):
                raise Unsupported(f"ignoring case where {char} and {folding} are alike")

    def literal(self) -> str:
        start = self.at
        if not self.sees("\\"):
            self.at += 1
            if self.at <= len(self.pattern):
                return self.pattern[start]
            raise Unsupported("[")
        if escape := self.take(self.dialect.code_point):
            try:
                char = chr(int(escape[2:].strip("{}"), 16))
            except (ValueError, OverflowError):
                raise Unsupported(escape) from None
            if self.dialect is not REGEX and characters.contains(characters.SURROGATES, ord(char)):
                raise Unsupported(escape)
            return char
        escape = self.take(r"\\.")
        if escape in _CONTROLS:
            return _CONTROLS[escape]
        is_word_edge = self.dialect is TIKTOKEN and escape in (r"\<", r"\>")
        if not escape or escape[1].isalnum() or is_word_edge:
            raise self.refuse(start)
        return escape[1]

    def property(self) -> tuple[CharSet, bool] | None:
        r"""Read `\p{...}` if it is here. Return the set, and whether it is negated."""
        escape = self.take(r"\\[pP]\{[^}]*\}")
        if not escape and self.dialect is not ONIGURUMA:
            escape = self.take(r"\\[pP][CLMNPSZ]")
        if not escape:
            return None
        name = escape[2:].strip("{}")
        negated = escape[1] == "P"
        if name.startswith("^") and self.dialect is not TIKTOKEN:
            name, negated = name[1:], not negated
        try:
            chars = characters.named(name)
        except KeyError:
            if not re.fullmatch(self.dialect.rare_properties, name):
                raise Unsupported(escape) from None
            chars = self.ask_regex(rf"\p{{{name}}}")
        if self.dialect is TIKTOKEN and chars == characters.SURROGATES:
            raise Unsupported(escape)
        return chars, negated

    def ask_regex(self, pattern: str) -> CharSet:
        try:
            return characters.matched_by_regex(pattern)
        except ValueError:
            raise Unsupported(pattern) from None

    def bracketed(self) -> tuple[CharSet, bool]:
        """Read a class. Return what it lists, and whether it is negated."""
        start = self.at
        negated = self.take(r"\[\^?") == "[^"
        self.descend()
        chars = self.listed()
        while not self.take(r"\]"):
            operation = _OPERATIONS[self.take("..")]
            if self.sees("]"):
                raise self.refuse(self.at - 2)
            chars = operation(chars, self.listed())
        self.depth -= 1
        is_spaced = re.search(r"[\s#]", self.pattern[start : self.at])
        if self.dialect is TIKTOKEN and "x" in self.flags and is_spaced:
            raise self.refuse(start)
        return chars, negated

    def listed(self) -> CharSet:
        """Read a class up to its end or an operator. A `]` that comes first is a character."""
        operators = self.dialect.operators
        if self.sees(*operators) or (operators and self.sees("]-")):
            raise self.refuse(self.at)
        parts = [self.member()]
        while not self.sees("]", *operators):
            parts.append(self.member())
        return self.fold_operand(characters.union(*parts))

    def fold_operand(self, chars: CharSet) -> CharSet:
        """Rust ignores case before each negation and operator, and the others once at the end."""
        if self.dialect is TIKTOKEN and "i" in self.flags:
            return characters.in_any_case(chars)
        return chars

    def member(self) -> CharSet:
        start = self.at
        first = self.set_or_character()
        if not self.sees("-") or self.sees("-]", *self.dialect.operators):
            return characters.of(first) if isinstance(first, str) else first
        if not isinstance(first, str):
            if self.dialect is REGEX:
                return first
            raise Unsupported(self.pattern[start : self.at + 2])
        self.at += 1
        last = "" if self.sees(*self.dialect.operators) else self.set_or_character()
        if not isinstance(last, str) and self.dialect is REGEX:
            return characters.union(characters.of(first + "-"), last)
        if not isinstance(last, str) or last < first:
            raise self.refuse(start)
        return ord(first), ord(last) + 1

    def set_or_character(self) -> CharSet | str:
        name = self.take(r"\[:\^?[a-z]+:\]|\\[dDsSwWhH]")
        if name in self.dialect.class_shorthands:
            definition = parse(self.dialect.class_shorthands[name])
            assert isinstance(definition, Char)
            found = definition.among, False
            if name.startswith("[:^"):
                found = characters.complement(definition.among), True
        elif name and self.dialect is REGEX:
            return self.ask_regex(f"[{name}]")
        elif name or self.sees("[:"):
            raise Unsupported(name or "[:")
        elif self.sees("[") and self.dialect.operators:
            found = self.bracketed()
        elif property := self.property():
            found = property
        else:
            return self.literal()
        chars, negated = found
        return characters.complement(self.fold_operand(chars)) if negated else chars


def _offers_anchor(node: Node) -> bool:
    """Tell whether `node`, or an alternative of it, only looks around."""
    if isinstance(node, Choice):
        return any(map(_offers_anchor, node.items))
    if isinstance(node, Series):
        return bool(node.items) and all(isinstance(item, Look) for item in node.items)
    return isinstance(node, Look)


def _counts(repeat: str) -> tuple[int, int | None]:
    least, comma, most = repeat[1:-1].partition(",")
    if not comma:
        most = least
    if most and int(most) < int(least or 0):
        raise Unsupported(repeat)
    return int(least or 0), int(most) if most else None
