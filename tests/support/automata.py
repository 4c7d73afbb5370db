"""The core's automata, built alone and called directly, and regexes to try them on."""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from bpecore.steps.automata import compile_regex

SOURCE = Path(__file__).parents[2] / "csrc" / "core" / "text" / "automaton.c"
STRUCT_SIZE = 256  # more than either of automaton.h's needs


@cache
def library():
    compiler = shutil.which(os.environ.get("CC", "cc"))
    if not compiler or sys.platform == "win32":
        pytest.skip("needs cc, to build the automata as a shared library")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/automaton.so"
        subprocess.run([compiler, "-O1", "-shared", "-fPIC", SOURCE, "-o", path], check=True)
        built = ctypes.CDLL(path)
    for name in ("bpe_search_next", "bpe_automaton_separates", "bpe_automaton_ignores"):
        getattr(built, name).restype = ctypes.c_bool
    built.bpe_search_words.restype = ctypes.c_size_t
    return built


class Automaton:
    """Takes text as `str`, with surrogates for stray bytes, and counts offsets in characters."""

    def __init__(self, pattern):
        self.lib, self.struct = library(), ctypes.create_string_buffer(STRUCT_SIZE)
        table = compile_regex(pattern)
        assert table, pattern
        assert self.lib.bpe_automaton_read(self.struct, table, ctypes.c_size_t(len(table))) == 0

    def __del__(self):
        if hasattr(self, "struct"):
            self.lib.bpe_automaton_free(self.struct)

    def start(self, text):
        self.data = text.encode("utf-8", "surrogateescape")
        search = ctypes.create_string_buffer(STRUCT_SIZE)
        self.lib.bpe_search_start(search, self.struct, self.data, ctypes.c_size_t(len(self.data)))
        places, size = {0: 0}, 0
        for count, char in enumerate(text, 1):
            size += len(char.encode("utf-8", "surrogateescape"))
            places[size] = count
        return search, places

    def spans(self, text):
        search, places = self.start(text)
        start, end, found = ctypes.c_size_t(), ctypes.c_size_t(), []
        while self.lib.bpe_search_next(search, ctypes.byref(start), ctypes.byref(end)):
            found.append((places[start.value], places[end.value]))
        return found

    def word_ends(self, text, capacity=7):
        search, places = self.start(text)
        room, found = (ctypes.c_size_t * capacity)(), []
        while count := self.lib.bpe_search_words(search, room, ctypes.c_size_t(capacity)):
            found += [places[end] for end in room[:count]]
        return found

    def separates(self, before, after):
        return self.lib.bpe_automaton_separates(self.struct, ord(before), ord(after))

    def ignores(self, before, after):
        return self.lib.bpe_automaton_ignores(self.struct, ord(before), ord(after))


LETTERS = "aaabbAB11  \n\n\r.-'é²_\u200d中ſSsKkiIıİßᾈ\u0345\u0301😀&"
ATOMS = r"""
    a a b 1 é s k i I B . \. - \n \x20 \s \S \d \D \w \W \p{L} \P{N} \p{Lu} \P{Ll} \p{Han} \p{M}
    [ab] [^a\s] [\w-] [a-c\d] [^\P{L}a] [h-k] [^s] [\p{Lu}1] []a] \x61 \u00e9 [^\W\d] [[:alpha:]]
    [[:^upper:]b] [[:punct:]] 😀 (?i:'s)
""".split()  # noqa: SIM905
ANCHORS = r"^ $ \A \Z \z \b \B (?!\S) (?=a|\n) (?<=a) (?<![ab]) (?!b|$) (?=\s+)".split()  # noqa: SIM905
REPEATS = "+ * ? ++ *+ ?+ +? *? ?? {2} {1,2} {,2} {2,} {1,2}+ {1,3}? {2}? {2}+".split()  # noqa: SIM905
GROUPS = ["(?:", "(?:", "(", "(?i:", "(?s:", "(?m:", "(?>", "(?x: "]


def random_regex(random, atoms=ATOMS, depth=2):
    def item():
        roll = random.random()
        if roll < 0.12:
            return random.choice(ANCHORS)
        if roll < 0.3 and depth:
            atom = random.choice(GROUPS) + random_regex(random, atoms, depth - 1) + ")"
        else:
            atom = random.choice(atoms)
        return atom + random.choice(REPEATS) if random.random() < 0.45 else atom

    def branch():
        return "".join(item() for _ in range(random.choice([1, 1, 1, 2, 2, 3])))

    flags = "(?i)" if depth == 2 and random.random() < 0.1 else ""
    return flags + "|".join(branch() for _ in range(random.randint(1, 3)))


def random_text(random, letters=LETTERS):
    few = random.choices(letters, k=random.randint(2, 8))
    return "".join(random.choices(few, k=random.randint(0, 12)))
