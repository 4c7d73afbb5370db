"""The weights of a mix. Counts are integers, so fractions are brought to a common unit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

_PRECISION = 10_000  # the least that a weight becomes if it has to be rounded
_LARGEST_DENOMINATOR = 10**6


def checked(name: str, weight: Any) -> Fraction:
    """Read a weight. A float stands for the simple fraction that it rounds, such as 1/10."""
    if hasattr(weight, "__index__") and getattr(weight, "ndim", 0) == 0 and weight >= 0:
        return Fraction(int(weight))
    if not hasattr(weight, "__float__") or hasattr(weight, "__len__") or not 0 <= weight < math.inf:
        raise ValueError(
            f"the weight of {name} must be a finite number from 0 up, not {weight!r:.60}"
        )
    exact = Fraction(float(weight))
    simple = exact.limit_denominator(_LARGEST_DENOMINATOR)
    return simple if float(simple) == float(weight) else exact


def balanced(shares: Sequence[Fraction], sizes: Sequence[int]) -> list[Fraction]:
    """Return the weights that give each source its share, and keep the size of the whole."""
    per_share = sum(sizes) / sum(shares, Fraction())
    return [share * per_share / size for share, size in zip(shares, sizes, strict=True)]


def in_whole_numbers(weights: Sequence[Fraction]) -> tuple[list[int], int]:
    """Return the weights as multiples of 1/`unit`, and `unit`."""
    exact = math.lcm(*(weight.denominator for weight in weights))
    unit = min(exact, math.ceil(_PRECISION / min(weights)))
    return [round(weight * unit) for weight in weights], unit
