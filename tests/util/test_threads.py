import itertools
import threading
import time
from contextlib import closing

import pytest

from bpecore._util._threads import ordered_map


@pytest.mark.parametrize("threads", [1, 3])
def test_results_come_in_order_and_reading_ahead_is_bounded(threads):
    def square(n):
        time.sleep(n % 3 / 1000)
        return n * n

    numbers = itertools.count()
    with closing(ordered_map(square, numbers, threads)) as results:
        assert list(itertools.islice(results, 30)) == [n * n for n in range(30)]
    assert next(numbers) <= 30 + 3 * threads


def test_an_error_reaches_the_caller_and_ends_the_threads():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / (n - 9), itertools.count(), 3))
    assert set(threading.enumerate()) <= before
