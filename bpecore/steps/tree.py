"""A regex as a tree that means the same in every dialect.

Flags, shorthands and anchors are gone from the tree: every class is a set of code points, and every
anchor is a look-around. So two regexes whose trees are equal have the same matches.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from .characters import CharSet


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
