"""Compiling a regex to the automaton that csrc/core/text/automaton.c runs.

1. Code points that no set in the regex tells apart form a class.
2. The regex becomes a program of instructions, whose branches keep the order of its alternatives.
3. A state is the instructions that a backtracking engine would try from here, in its order. Once
   one of them reaches the match, it would never try the rest, so they are dropped.

A set of classes is an int, with a bit for each. docs/internals/model-format.md gives the table's
layout.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from operator import and_, eq, or_
from typing import TYPE_CHECKING, Any, NamedTuple

from .._util import import_on_use
from ..errors import ModelError
from . import characters
from .regex_parser import (
    Atomic,
    Char,
    Choice,
    Look,
    Node,
    Repeat,
    Series,
    Unsupported,
    can_be_empty,
    descendants,
    parse,
)

if TYPE_CHECKING:
    from . import splitting
else:
    import_on_use(globals(), ".splitting")

_MOST_CLASSES = 256
_MOST_STATES = 1 << 14
_MOST_WORK = 400_000  # steps of compiling, which take about a fifth of a second
_LINE_FEED = characters.of("\n")

DEAD = 0  # the state from which nothing matches
# Two classes hold no code point of their own.
EDGE = 0  # what lies before the text's start and after its end
FINAL_LINE_FEED = 1  # a line feed that ends the text, before which `$` matches

# What holds for two neighbouring characters, as in csrc/core/text/automaton.h
SEPARATES = 1
IGNORES = 2


# ---- The table, and what can be proved from it about every text ----


class Move(NamedTuple):
    state: int
    accepts: bool  # a match may end before the character


class Table(NamedTuple):
    runs: list[tuple[int, int]]  # the first code point and the class of each run of code points
    starts: list[int]  # the state in which a match starts, by the class of the character before it
    rows: list[list[Move]]  # by state, and then by the class of the next character

    def matches_everything(self) -> bool:
        """Tell whether a match that is not empty starts at every character of every text."""
        sure = self._sure_states()
        return all(move.state in sure for start in {*self.starts} for move in self.rows[start][1:])

    def cuts(self) -> bytes:
        """Return SEPARATES and IGNORES for each class of character, and each that may follow it.

        They tell the core where a long text can be cut. With `\\w+`, a letter and a space have
        SEPARATES, two spaces have IGNORES, and two letters have neither.
        """
        classes = range(len(self.starts))
        line_feed = self._class_of("\n")
        # For each state, the next classes that kill it, and those before which a match may end
        killers = [_set_of(move.state == DEAD for move in row) for row in self.rows]
        enders = [_set_of(move.accepts for move in row) for row in self.rows]
        first_row, sure = self.rows[self.starts[EDGE]], self._sure_states()
        always_start_a_match = _set_of(move.state in sure for move in first_row)

        def flags_after(before: int) -> list[int]:
            start = self.starts[before]
            if enders[start] >> EDGE & 1:  # an empty match would be found on both sides of a cut
                return [0] * len(classes)
            # The text after a cut must start its matches as it does when `before` comes first.
            safe = _set_of(map(eq, self.rows[start], first_row)) & ~enders[start]
            # No match may cross the cut, and the text before it must end its matches alike,
            # whether it goes on or stops there.
            as_last = FINAL_LINE_FEED if before == line_feed else before
            may_end_a_match = 0
            for goes_on, stops in {(row[before], row[as_last]) for row in self.rows}:
                ends = enders[goes_on.state]
                safe &= killers[goes_on.state]
                safe &= ends if enders[stops.state] >> EDGE & 1 else ~ends
                if goes_on.accepts != stops.accepts:
                    safe = 0
                may_end_a_match |= ends
            lone_states = (self.rows[state][before].state for state in {*self.starts})
            always_end_a_match = reduce(and_, (enders[state] for state in lone_states))
            separated = safe & (always_end_a_match | always_start_a_match)
            ignored = safe & ~may_end_a_match & killers[start]
            row = [SEPARATES * (separated >> c & 1) | IGNORES * (ignored >> c & 1) for c in classes]
            row[line_feed] &= row[FINAL_LINE_FEED]  # the core does not say which of them it has
            return row

        return bytes(flag for before in classes for flag in flags_after(before))

    def separates(self, first: str, second: str) -> bool:
        """Tell whether a match starts or ends between two characters, in every text."""
        place = self._class_of(first) * len(self.starts) + self._class_of(second)
        return bool(self.cuts()[place] & SEPARATES)

    def _class_of(self, char: str) -> int:
        return self.runs[bisect_right(self.runs, (ord(char) + 1,)) - 1][1]

    def _sure_states(self) -> set[int]:
        """Return the states that lead to a match whatever follows."""
        sources: list[list[int]] = [[] for _ in self.rows]
        for state, row in enumerate(self.rows):
            for target in {move.state for move in row if not move.accepts}:
                sources[target].append(state)
        sure = set(range(len(self.rows))) - {DEAD}
        doubtful = [DEAD]
        for state in doubtful:  # which grows meanwhile
            doubtful += sure.intersection(sources[state])
            sure.difference_update(sources[state])
        return sure


def _set_of(is_member: Iterable[bool]) -> int:
    return sum(1 << number for number, member in enumerate(is_member) if member)


# ---- From a regex to its table ----


def step_fields(pattern: str) -> dict[str, Any]:
    """Return the fields by which the core runs a step's regex, or none if only `regex` can."""
    if automaton := compile_regex(pattern):
        return {"automaton": automaton}
    try:
        return _grouping_fields(parse(pattern))
    except Unsupported:
        return {}


@lru_cache(maxsize=128)
def compile_regex(pattern: str) -> bytes | None:
    """Return the automaton of a pattern in the syntax of `regex`, as a `.model` holds it.

    None means that only `regex` can run it: it looks further than one character ahead or behind,
    has a back-reference, or needs too many states. One that `regex` cannot run is a `ModelError`.
    """
    table = table_of(pattern)
    if table is None:
        try:
            splitting.compile_pattern(pattern)
        except ValueError as error:
            raise ModelError(str(error)) from None
        return None
    return _packed(table)


def _packed(table: Table) -> bytes:
    moves = [move.state << 1 | move.accepts for row in table.rows for move in row]
    runs = [code << 8 | number for code, number in table.runs]
    counts = len(table.rows), len(table.starts), len(runs)
    layout = f"<3I{len(runs)}I{len(table.starts) + len(moves)}H"
    return struct.pack(layout, *counts, *runs, *table.starts, *moves) + table.cuts()


@lru_cache(maxsize=16)
def table_of(pattern: str) -> Table | None:
    try:
        return _Compiler(parse(pattern)).table()
    except Unsupported:
        return None


def _grouping_fields(tree: Node) -> dict[str, Any]:
    r"""Recognise a regex that groups digits from the right, in either of its usual forms.

        \d{1,3}(?=(?:\d{3})*\b)    matches each group of 12345678: 12, 345 and 678
        (?=(\d{3})+(?!\d))         matches nothing, before 345 and before 678

    Both look to the end of the run of digits, which no automaton can do from each place in it. So
    the automaton finds the whole runs, and the core counts out their groups.
    """
    group: Repeat | None
    match tree:
        case Series((Repeat(Char(), least=1, lazy=False) as group, Look() as look)):
            least_groups = 0
        case Look() as look:
            group, least_groups = None, 1
        case _:
            return {}
    match look:
        case Look(
            Series((Repeat(Repeat(Char() as digit, size, most), fewest, None), *ending)),
            behind=False,
            negated=False,
        ) if 0 < size == most and fewest == least_groups:
            if group not in (None, Repeat(digit, 1, size, lazy=False)):
                return {}
        case _:
            return {}
    end = Series(tuple(item if _only_looks(item) else Look(item, False, False) for item in ending))
    between_digits = _Compiler(Series((digit, end, digit))).table()
    if any(move.accepts for row in between_digits.rows for move in row):
        return {}  # the groups could end before their run does
    runs = _Compiler(Series((Repeat(digit, 1, None, lazy=False), end))).table()
    return {"automaton": _packed(runs), "group_size": size, "marks_groups": group is None}


def _only_looks(node: Node) -> bool:
    if isinstance(node, Series | Choice):
        return all(map(_only_looks, node.items))
    return isinstance(node, Look)


class _Consume(NamedTuple):
    classes: int
    then: int


class _Check(NamedTuple):
    """Goes on if the character before and the one ahead are of these classes."""

    behind: int
    ahead: int
    then: int


class _Branch(NamedTuple):
    targets: list[int]


class _TurnStart(NamedTuple):
    """With _TurnEnd, encloses a turn of a loop that may match nothing. That ends the loop."""

    turn: int  # a bit
    then: int


class _TurnEnd(NamedTuple):
    turn: int
    then: int
    if_empty: int


_MATCH = 0  # the place of the last instruction to run
_State = tuple[tuple[int, ...], int]  # places in the program, and the class before them


class _Compiler:
    def __init__(self, tree: Node) -> None:
        self.work = 0
        self.find_classes([node.among for node in descendants(tree) if isinstance(node, Char)])
        self.program: list[_Consume | _Check | _Branch | _TurnStart | _TurnEnd] = [_Branch([])]
        self.entry = self.emit(tree, _MATCH)

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > _MOST_WORK:
            raise Unsupported("so large a regex")

    # ---- Classes ----

    def find_classes(self, all_sets: list[characters.CharSet]) -> None:
        sets = list(dict.fromkeys([_LINE_FEED, *all_sets]))
        self.spend(sum(map(len, sets)) + len(sets) ** 2 // _MOST_CLASSES)
        numbers: dict[int, int] = {}  # from the sets that hold a class to its number
        self.runs = [
            (code, numbers.setdefault(inside, FINAL_LINE_FEED + 1 + len(numbers)))
            for code, inside in characters.runs(sets)
            if code < characters.CODE_POINTS
        ]
        self.class_count = FINAL_LINE_FEED + 1 + len(numbers)
        if self.class_count > _MOST_CLASSES:
            raise Unsupported("so many different characters")
        self.every_class = (1 << self.class_count) - 1
        self.classes_of = {}
        for bit, chars in enumerate(sets):
            classes = sum(1 << number for inside, number in numbers.items() if inside >> bit & 1)
            if characters.contains(chars, ord("\n")):
                classes |= 1 << FINAL_LINE_FEED
            self.classes_of[chars] = classes

    def neighbours(self, node: Node, behind: bool, rest: int) -> int:
        """Return the classes of the one neighbour for which a look-around's `node` matches.

        `rest` is the same for what follows `node` in the look-around.
        """
        match node:
            case Char(among) if rest == self.every_class:
                return self.classes_of[among]
            case Char(among) if among == _LINE_FEED and rest == 1 << EDGE and not behind:
                return 1 << FINAL_LINE_FEED
            case Choice(items):
                return reduce(or_, (self.neighbours(item, behind, rest) for item in items))
            case Series(items):
                for item in items if behind else reversed(items):
                    rest = self.neighbours(item, behind, rest)
                return rest
            case Repeat(item, least=0, most=1):
                return rest | self.neighbours(item, behind, rest)
            case Repeat(item, least=0 | 1) if rest == self.every_class:
                return self.neighbours(item, behind, rest) if node.least else rest
            case Look(item) if node.behind == behind:
                classes = self.neighbours(item, behind, self.every_class)
                return rest & (~classes if node.negated else classes)
        raise Unsupported("looking further than one character")

    # ---- The program, which is written from its end to its start ----

    def add(self, instruction: _Consume | _Check | _Branch | _TurnStart | _TurnEnd) -> int:
        self.spend(4)
        self.program.append(instruction)
        return len(self.program) - 1

    def emit(self, node: Node, then: int) -> int:
        """Add instructions that match `node` and go on at `then`. Return the place of the first."""
        self.spend(1)
        match node:
            case Char(among):
                return self.add(_Consume(self.classes_of[among], then))
            case Series(items):
                for item in reversed(items):
                    then = self.emit(item, then)
                return then
            case Choice(items):
                return self.add(_Branch([self.emit(item, then) for item in items]))
            case Look(behind=behind):
                classes = self.neighbours(node, behind, self.every_class)
                if behind:
                    return self.add(_Check(classes, self.every_class, then))
                return self.add(_Check(self.every_class, classes, then))
            case Repeat():
                return self.emit_repeat(node, then, stop_early=then)
            case Atomic(item) if then == _MATCH or isinstance(item, Char):
                return self.emit(item, then)  # nothing could make it give characters back
            case Atomic(Repeat(Char(among), lazy=False) as repeat):
                others = self.every_class & ~self.classes_of[among]
                stop_early = self.add(_Check(self.every_class, others, then))
                return self.emit_repeat(repeat, then, stop_early)
        raise Unsupported(node.spelling)

    def emit_repeat(self, node: Repeat, then: int, stop_early: int) -> int:
        """`stop_early` is where to go on if the repeat could have taken another turn."""

        def branch(turn: int) -> list[int]:
            return [stop_early, turn] if node.lazy else [turn, stop_early]

        if node.most is None:
            targets: list[int] = []
            entry = self.add(_Branch(targets))
            targets += branch(self.emit_turn(node.item, entry, then))
        else:
            entry = then
            for _ in range(node.most - node.least):
                entry = self.add(_Branch(branch(self.emit_turn(node.item, entry, then))))
        for _ in range(node.least):
            entry = self.emit(node.item, entry)
        return entry

    def emit_turn(self, item: Node, then: int, if_empty: int) -> int:
        if then == if_empty or not can_be_empty(item):
            return self.emit(item, then)
        turn = 1 << len(self.program)
        self.spend(len(self.program) // 16)
        end = self.add(_TurnEnd(turn, then, if_empty))
        return self.add(_TurnStart(turn, self.emit(item, end)))

    # ---- States ----

    def table(self) -> Table:
        checks = {step.behind for step in self.program if isinstance(step, _Check)}
        # Classes that no look-behind tells apart are remembered as one of them.
        alike: dict[tuple[int, ...], int] = {}
        remembered = [
            alike.setdefault(tuple(classes >> number & 1 for classes in checks), number)
            for number in range(self.class_count)
        ]
        states: list[_State] = [((), EDGE)]
        numbers: dict[_State, int] = {}

        def number_of(places: tuple[int, ...], before: int) -> int:
            if not places:
                return DEAD
            state = places, remembered[before]
            if state not in numbers:
                numbers[state] = len(states)
                states.append(state)
            return numbers[state]

        starts = [number_of((self.entry,), before) for before in range(self.class_count)]
        rows = []
        for state in states:  # which grows meanwhile
            rows.append(self.row(state, number_of))
            if len(states) > _MOST_STATES:
                raise Unsupported("so large a regex")
        return Table(self.runs, starts, rows)

    def row(self, state: _State, number_of: Callable[[tuple[int, ...], int], int]) -> list[Move]:
        consumers, accepted = self.follow(*state)
        self.spend(self.class_count * (4 + len(consumers)) // 4)
        row = []
        for number in range(self.class_count):
            places = dict.fromkeys(then for classes, then in consumers if classes >> number & 1)
            row.append(Move(number_of(tuple(places), number), bool(accepted >> number & 1)))
        return row

    def follow(self, places: tuple[int, ...], before: int) -> tuple[list[_Consume], int]:
        """Run the program from `places` up to the next character, for every class of it at once.

        Return what may consume it, best first, and the classes before which a match ends.
        """
        consumers = []
        accepted = 0
        tried: dict[tuple[int, int], int] = {}
        # A place, the turns that have matched nothing so far, and the classes that get there
        stack = [(place, 0, self.every_class) for place in reversed(places)]
        while stack:
            self.spend(2)
            place, turns, classes = stack.pop()
            earlier = tried.get((place, turns), 0)
            classes &= ~(accepted | earlier)
            if not classes:
                continue
            tried[place, turns] = earlier | classes
            if place == _MATCH:
                accepted |= classes
                continue
            match self.program[place]:
                case _Consume(wanted, then):
                    consumers.append(_Consume(classes & wanted, then))
                case _Branch(targets):
                    stack += [(target, turns, classes) for target in reversed(targets)]
                case _Check(behind, ahead, then) if behind >> before & 1:
                    stack.append((then, turns, classes & ahead))
                case _TurnStart(turn, then):
                    stack.append((then, turns | turn, classes))
                case _TurnEnd(turn, then, if_empty):
                    stack.append((if_empty if turns & turn else then, turns & ~turn, classes))
        return consumers, accepted
