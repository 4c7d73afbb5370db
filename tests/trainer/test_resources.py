"""Training's memory, its limits, and how soon it hears Ctrl-C."""

import gc
import random
import signal
import time

import numpy as np
import pytest
from routes import (
    both_modes,
    measures_memory,
    run_python,
    train,
)


@measures_memory
@both_modes
def test_training_memory_follows_distinct_words(mode):
    code = """
import resource
text = " ".join("".join(random.choices("abcdefgh", k=8)) for _ in range(1000))
for copies in (2_000, 16_000):  # 18 MB and 144 MB
    texts = (text[:-1] + text[-1] for _ in range(copies))
    bpecore.train(texts=texts, vocab_size=500, mode=sys.argv[1], threads=2)
    print(megabytes())
limit = (megabytes("VmSize") + 30) << 20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
letters = bytes(97 + b % 26 if b > 8 else 32 for b in range(256))
try:
    texts = iter(lambda: random.randbytes(100_000).translate(letters), None)
    bpecore.train(texts=texts, vocab_size=500, mode=sys.argv[1], threads=1)
except MemoryError as error:
    print(int("max_bytes" in str(error)))
"""
    short, long, names_the_way_on = map(int, run_python(code, mode))
    assert long < short + 30
    assert names_the_way_on


def test_the_limit_on_learned_tokens():
    """Once every pair is rare, each merge lengthens the first token, so their sizes add up fast."""
    text = random.Random(0).randbytes(30_000)
    with pytest.raises(ValueError, match="limit of 128 MiB of learned tokens: ask for fewer"):
        train("byte", texts=[text], size=30_000, pattern=None)


def test_the_limit_on_weights():
    with pytest.raises(ValueError, match=r"limit of 2\*\*64 bytes of text, counted by weight"):
        train("byte", counts={"abc": 2**63}, size=300)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@both_modes
def test_ctrl_c_is_heard_in_every_phase_of_training(mode):
    """A signal's handler is where Ctrl-C raises, so no long stretch may pass without one."""
    letters = bytes(97 + b % 26 if b > 30 else 32 for b in range(256))
    text, heard = random.Random(0).randbytes(1_500_000).translate(letters), []

    def handler(*_):
        heard.append(time.process_time())  # unlike the clock, it stands still on a busy machine
        if len(heard) == stop_at:
            raise KeyboardInterrupt

    gc.disable()  # Python drops what is raised in a collector callback, and Hypothesis has one
    older = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
    try:
        stop_at, start = None, time.process_time()
        train(mode, texts=[text], size=10_000)
        assert max(np.diff([start, *heard, time.process_time()])) < 1
        for stop_at in (1, len(heard) // 8 + 1, len(heard) // 3 + 1):  # noqa: B007
            with pytest.raises(KeyboardInterrupt):
                heard.clear()
                train(mode, texts=[text], size=10_000)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, older)
        gc.enable()
