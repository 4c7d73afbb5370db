"""An automaton finds what `regex` finds, in linear time, and its cuts change no match."""

from random import Random

import pytest
import regex
from automata import LETTERS, Automaton, random_regex, random_text
from front_end import character_ends
from hypothesis import settings

from bpecore import ModelError
from bpecore.model.known_patterns import PATTERNS
from bpecore.steps import characters as characters
from bpecore.steps.automata import compile_regex, table_of
from bpecore.steps.regex_parser import parse

ROUNDS = settings().max_examples * 3
STRAY = "\udcff\udce4"  # bytes that are not UTF-8


def slow_spans(pattern, text):
    """Search as Rust and Oniguruma do: an empty match where the last one ended does not count."""
    # The last alternative never matches. It stops `regex` from testing the first character against
    # a set that wrongly ignores case for all alternatives if one of them does.
    compiled, found, at = regex.compile(f"(?:{pattern})|(?s:.)(?!)"), [], 0
    while at <= len(text) and (match := first_match(compiled, text, at)):
        if not found or match.end() > found[-1][1]:
            found.append(match.span())
        at = max(match.end(), match.start() + 1)
    return found


def first_match(compiled, text, at):
    return next(filter(None, (compiled.match(text, i) for i in range(at, len(text) + 1))), None)


def generated(seed):
    random = Random(seed)
    for _ in range(ROUNDS):
        pattern = random_regex(random)
        if table_of(pattern):
            yield pattern, Automaton(pattern), random


def test_generated_regexes_match_as_in_regex():
    count = 0
    for pattern, automaton, random in generated(0):
        count += 1
        for _ in range(12):
            text = random_text(random, LETTERS + STRAY)
            spans = slow_spans(pattern, text)
            assert automaton.spans(text) == spans, (pattern, text)
            ends = sorted({len(text), *(edge for span in spans for edge in span)} - {0})
            assert automaton.word_ends(text, random.randint(2, 9)) == ends, (pattern, text)
    assert count > ROUNDS * 0.6


def test_cuts_change_no_match():
    cuts = 0
    for pattern, automaton, random in generated(1):
        for _ in range(12):
            text = random_text(random)
            whole = automaton.spans(text)
            if table_of(pattern).matches_everything():
                assert sum(end - start for start, end in whole) == len(text), (pattern, text)
            for at in range(1, len(text)):
                separates = automaton.separates(text[at - 1], text[at])
                if separates or automaton.ignores(text[at - 1], text[at]):
                    cuts += 1
                    right = [(start + at, end + at) for start, end in automaton.spans(text[at:])]
                    assert automaton.spans(text[:at]) + right == whole, (pattern, text, at)
                    touches = any(start <= at <= end for start, end in whole)
                    assert touches == separates, (pattern, text, at)
    assert cuts > ROUNDS


@pytest.mark.parametrize("name", ["gpt2", "cl100k", "o200k", "llama3", "qwen2", "tekken"])
def test_named_patterns(name, prose):
    automaton, random = Automaton(PATTERNS[name]), Random(0)
    text = prose[:5000] + "".join(random_text(random, LETTERS + STRAY) for _ in range(500))
    assert automaton.word_ends(text, 64) == character_ends([PATTERNS[name]], text)
    assert table_of(PATTERNS[name]).matches_everything()
    assert automaton.separates("a", " ")
    assert not automaton.separates(" ", "a")


def test_what_a_regex_ignores():
    assert Automaton(r"\p{N}{1,3}").ignores("a", " ")
    assert not Automaton(r"\p{N}{1,3}").ignores("a", "1")
    assert Automaton(r"\A\s+|\s+\Z").ignores("a", "b")
    assert not Automaton(r"\A\s+|\s+\Z").ignores("a", " ")


@pytest.mark.parametrize(
    ("pattern", "unit", "count"),
    [("a*b|a", "a", 1), ("a*b", "a", 0), ("(?:aéa)*b|.", "aéa", 3), (r"\s+$", " ", 0)],
)
def test_reading_ahead_in_vain_takes_linear_time(pattern, unit, count):
    """Reading to the end from each place would take these several minutes."""
    copies = 400_000 // len(unit)
    words = Automaton(pattern).word_ends(unit * copies + "x", 4096)
    assert len(words) == count * copies + 1


def test_notes_of_dead_ends_lose_no_match():
    random = Random(2)
    for pattern in ["[aé]*b|a", "(?:a[aé])*b|é", "a[aé]{0,70}b", "(?:aaa|é)*c|(?:aa|é)*b"]:
        text = "".join(random.choices("aébc ", [300, 100, 1, 1, 2], k=4000))
        assert Automaton(pattern).spans(text) == [m.span() for m in regex.finditer(pattern, text)]


@pytest.mark.parametrize(
    "pattern", [r"\w", r"\s", r"\d", r"\p{Han}", r"[\p{P}\p{S}]", r"\p{C}", r"(?i:[^k-t])"]
)
def test_classes_are_those_of_regex(pattern):
    assert parse(pattern).among == characters.matched_by_regex(pattern)


def test_unicode_16_holds_for_rare_properties_too():
    new_letter = "\U000323b0"  # of Unicode 17
    for pattern in (r"\p{L}", r"\p{Script=Han}", "[[:alpha:]]"):
        assert Automaton(pattern).spans("中" + new_letter) == [(0, 1)]


@pytest.mark.parametrize(
    "pattern",
    [r"(a)\1", "a(?=bc)", "(?<=ab)c", "(?>ab|a)b", r"a\Kb", "[ab]*a[ab]{20}", "a{50000}", r"\X"],
)
def test_what_only_regex_can_run(pattern):
    assert compile_regex(pattern) is None


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "not a valid regex"),
        ("[a", "not a valid regex"),
        ("a**", "not a valid regex"),
        (r"\p{Nonsense}", "not a valid regex"),
        ("(" * 5000 + ")" * 5000, "not a valid regex"),
        ("((a{999}){999}){999}", "too large"),
        ("(((){999}){999}){999}b{999999}", "too large"),
        ("(?r)a", "forwards"),
    ],
    ids=range(8),
)
def test_bad_patterns(pattern, cause):
    with pytest.raises(ModelError, match=cause):
        compile_regex(pattern)
