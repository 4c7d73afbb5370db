"""A cached property that takes no lock.

That of `functools` holds one lock for all instances in Python 3.11, on which a forked child can
hang. With this one, two threads may both compute a value, and the first to finish is kept.
"""

__all__ = ["cached_property"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import cached_property
    from typing import Any
else:

    class cached_property:
        def __init__(self, compute: "Callable[[Any], object]") -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
