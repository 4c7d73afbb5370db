"""An automaton's table, and what can be proved from it about every text."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

DEAD = 0  # the state from which nothing matches
# Two classes hold no code point of their own.
EDGE = 0  # what lies before the text's start and after its end
FINAL_LINE_FEED = 1  # a line feed that ends the text, before which `$` matches

# What holds for two neighbouring characters, as in csrc/core/text/automaton.h
SEPARATES = 1
IGNORES = 2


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
        """Return SEPARATES and IGNORES for each class of character, and each that may follow it."""
        classes = range(len(self.starts))
        line_feed = self.runs[bisect_right(self.runs, (ord("\n") + 1,)) - 1][1]
        sure = self._sure_states()
        # For each state, the next classes that end it, and those before which it accepts
        ending = [sum(1 << c for c in classes if row[c].state == DEAD) for row in self.rows]
        accepting = [sum(1 << c for c in classes if row[c].accepts) for row in self.rows]
        first = self.rows[self.starts[EDGE]]
        opening = sum(1 << c for c in classes if first[c].state in sure)

        def flags(before: int) -> list[int]:
            # A cut changes no match if none can cross it, if the text before it has the same
            # matches when it ends there, and if the text after it does when it starts there.
            last = FINAL_LINE_FEED if before == line_feed else before
            start = self.starts[before]
            if accepting[start] >> EDGE & 1:  # an empty match would be found on both sides
                return [0] * len(classes)
            harmless = sum(1 << c for c in classes if self.rows[start][c] == first[c])
            harmless &= ~accepting[start]
            may_end = 0
            for together, alone in {(row[before], row[last]) for row in self.rows}:
                ends = accepting[together.state]
                harmless &= ending[together.state]
                harmless &= ends if accepting[alone.state] >> EDGE & 1 else ~ends
                if together.accepts != alone.accepts:
                    harmless = 0
                may_end |= ends
            must_end = -1
            for state in {*self.starts}:
                must_end &= accepting[self.rows[state][before].state]
            separated = harmless & (must_end | opening)
            ignored = harmless & ~may_end & ending[start]
            row = [SEPARATES * (separated >> c & 1) | IGNORES * (ignored >> c & 1) for c in classes]
            row[line_feed] &= row[FINAL_LINE_FEED]  # the caller does not say which it has
            return row

        return bytes(flag for before in classes for flag in flags(before))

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
