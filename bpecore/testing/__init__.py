"""Awkward text and a round-trip check, for your own test suite."""

from .. import _util
from .round_trip import check_round_trip, texts

__all__ = ["check_round_trip", "texts"]

_util.publish(globals())
