"""Rules that replace text, and the table that holds them: SentencePiece's `precompiled_charsmap`.

The table is a double-array trie, followed by a pool of replacements. The core applies it.

A node is a *base*, and its child for a byte lies in cell `base ^ byte`. That cell holds the byte
as its label, and the distance to the child's own base. No two nodes have the same base, so a
matching label proves that the cell is this node's. Where a key ends, the node's cell for byte 0
holds the replacement's offset in the pool.
"""

from __future__ import annotations

import os
import struct
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from .._util.bom import unmarked
from ..errors import ModelError
from .compiling import built_in_table

RULE_NAMES = ("identity", "nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")

_VALUE = 1 << 31  # this cell is an offset into the pool, or is unused
_KEY_ENDS = 1 << 8
_SCALED = 1 << 9
_MAX_CELLS = 1 << 21  # what an unscaled jump can span
_MAX_PREFIXES = 31  # sentencepiece looks at no more matches than this in one place
_MAX_WALK = 1 << 27  # key bytes; nodes may be shared or loop, so a small trie can spell any number

_END = 256  # the label where a key ends. Its cell is that of byte 0
_Node = tuple[tuple[int, int], ...]  # (byte, child's index), or (_END, offset into the pool)


# ---- Built-in rules and rule files ----


def builtin_charsmap(name: str) -> bytes:
    """Return the charsmap for a `normalization_rule_name`. That of `identity` is empty."""
    if name not in RULE_NAMES:
        raise ValueError(f"unknown normalization rule {name!r}: use one of {', '.join(RULE_NAMES)}")
    if name == "identity":
        return b""
    return built_in_table(f"sentencepiece_{name}")


def read_rules(path: str | os.PathLike[str]) -> dict[str, str]:
    """Read lines of source, tab, target, each as code points in hex. The last rule for a key wins.

    A missing target deletes the source, further columns are comments, and blank lines are skipped.
    """
    rules = {}
    for number, line in enumerate(unmarked(Path(path).read_bytes()).splitlines(), 1):
        if not line.strip():
            continue
        try:
            source, target = map(_spell, (line + b"\t").split(b"\t")[:2])
        except (ValueError, OverflowError):
            source = target = ""
        if not source:
            raise ValueError(
                f"{os.fspath(path)}, line {number}: expected code points in hex, a tab and their "
                f"replacement, such as '41 300<TAB>C0', not {line[:60].decode(errors='replace')!r}"
            )
        rules[source] = target
    if not rules:
        raise ValueError(
            f"{os.fspath(path)} holds no rules: to change nothing, leave the option out"
        )
    return rules


def _spell(column: bytes) -> str:
    text = "".join(chr(int(code.removeprefix(b"U+"), 16)) for code in column.split())
    text.encode()  # refuses surrogates
    return text


def charsmap_from_tsv(path: str | os.PathLike[str]) -> bytes:
    """Return the charsmap for a `normalization_rule_tsv` or `denormalization_rule_tsv` file."""
    return compile_rules(read_rules(path))


# ---- From rules to a table, and back ----


def compile_rules(rules: Mapping[str, str]) -> bytes:
    """Return the charsmap that replaces each key, longest first, by its value."""
    if not rules:
        raise ValueError("there are no rules; use the rule name 'identity' to change nothing")
    for source, target in rules.items():
        if not source or source == target or "\0" in source + target:
            raise ValueError(
                f"the rule {source!r} -> {target!r} is not allowed: "
                "a source must not be empty or equal its target, and neither may hold NUL"
            )
        if len(source) > _MAX_PREFIXES:
            prefixes = sum(source[: end + 1] in rules for end in range(len(source)))
            if prefixes > _MAX_PREFIXES:
                raise ValueError(f"more than {_MAX_PREFIXES} rules match the start of {source!r}")
    return build_charsmap(rules)


def build_charsmap(rules: Mapping[str, str]) -> bytes:
    """Do the same without sentencepiece's limits. Here a lone NUL may be a key too."""
    pool = bytearray()
    offsets = {}
    for target in sorted(set(rules.values())):
        offsets[target] = len(pool)
        pool += target.encode() + b"\0"
    cells = _place(_trie({source.encode(): offsets[target] for source, target in rules.items()}))
    return struct.pack(f"<I{len(cells)}I", 4 * len(cells), *cells) + pool


def _trie(keys: Mapping[bytes, int]) -> list[_Node]:
    """Return the nodes, children before parents, with equal subtrees stored once."""
    children: defaultdict[bytes, list[tuple[int, int]]] = defaultdict(list)
    for key, offset in keys.items():
        children[key].append((_END, offset))
    nodes: dict[_Node, int] = {}
    prefixes = {key[:end] for key in keys for end in range(len(key) + 1)}
    for prefix in sorted(prefixes, reverse=True):
        index = nodes.setdefault(tuple(children.pop(prefix)), len(nodes))
        if prefix:
            children[prefix[:-1]].append((prefix[-1], index))
    return list(nodes)


def _place(nodes: list[_Node]) -> list[int]:
    """Give each node the first base at which its cells are free."""
    cells = [_VALUE] * 256
    taken = bytearray(b"\1").ljust(256, b"\0")
    bases: list[int] = []
    used = {0}
    for node in nodes:
        at = max(len(cells) - 4096, 0)  # older holes rarely fit, and trying them is quadratic
        while True:
            at = taken.find(0, at + 1)
            if at < 0:
                at = len(cells)
                if at == _MAX_CELLS:
                    raise ValueError(
                        "there are too many rules for SentencePiece's table: use fewer"
                    )
                cells += [_VALUE] * 256
                taken += bytes(256)
            base = at ^ (node[0][0] % _END)
            if base not in used and not any(taken[base ^ (label % _END)] for label, _ in node):
                break
        bases.append(base)
        used.add(base)
        for label, child in node:
            at = base ^ (label % _END)
            taken[at] = 1
            if label == _END:
                cells[at] = _VALUE | child
            else:
                key_ends = _KEY_ENDS if _END in dict(nodes[child]) else 0
                cells[at] = (at ^ bases[child]) << 10 | key_ends | label
    cells[0] = bases[-1] << 10
    return cells


def decompile(charsmap: bytes) -> dict[str, str]:
    """Return the rules of a charsmap, ordered by source."""
    if not charsmap:
        return {}
    try:
        (size,) = struct.unpack_from("<I", charsmap)
        return _walk(struct.unpack_from(f"<{size // 4}I", charsmap, 4), charsmap[4 + size :])
    except (struct.error, IndexError, ValueError) as error:
        raise ModelError(
            f"the charsmap, which holds the normalization rules, is damaged: {error}"
        ) from None


def _walk(cells: tuple[int, ...], pool: bytes) -> dict[str, str]:
    def base_of(at: int) -> int:
        return at ^ (cells[at] >> 10 << (8 if cells[at] & _SCALED else 0))

    edges = defaultdict(list)
    for at, cell in enumerate(cells):
        if cell & 255 and not cell & _VALUE:
            edges[at ^ cell & 255].append((bytes([cell & 255]), base_of(at), cell & _KEY_ENDS))
    rules = {}
    walked = 0
    stack = [(b"", base_of(0))]
    while stack:
        prefix, base = stack.pop()
        for byte, child, ends in edges[base]:
            key = prefix + byte
            walked += len(key)
            if walked > _MAX_WALK:
                raise ValueError("its keys do not end")
            if ends:
                start = cells[child] & ~_VALUE
                rules[key.decode()] = pool[start : pool.index(0, start)].decode()
            stack.append((key, child))
    return dict(sorted(rules.items()))
