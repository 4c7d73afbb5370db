"""A process may fork at any moment, even while another thread uses a feature for the first time."""

import os
from pathlib import Path

import pytest
from routes import run_python

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
STORED = Path(__file__).parent / "data" / "releases" / "9812e07"

# Each feature is tried in a process of its own, forked from one that has only loaded a model.
HARNESS = """
import contextlib, io, os, signal, threading, time, traceback, warnings
warnings.simplefilter("ignore")  # newer Pythons warn of a fork while threads run
stored, scratch = sys.argv[1:]
tok = bpecore.load(f"{stored}/plain.model")
corpus = f"{stored}/corpus.txt"

def new(suffix=""):
    return f"{scratch}/{os.urandom(6).hex()}{suffix}"

def train(*files, **options):
    return bpecore.train(*files, vocab_size=330, hard_vocab_limit=False, **options)

def exported(format):
    tok.export(path := new(), format)
    return bpecore.load(path, pattern="gpt2")

def with_progress():
    sys.stderr = io.StringIO()
    try:
        train(corpus, progress=True)
    finally:
        sys.stderr = sys.__stderr__

FEATURES = {
    "count": lambda: tok.count("the ferry", allowed_special={"<|end|>"}),
    "batch": lambda: tok.encode_batch(["the ferry " * 9999] * 9, threads=2),
    "tokenize": lambda: tok.tokenize("the ferry"),
    "chunk": lambda: tok.chunk("the ferry " * 9, 5),
    "heal": lambda: tok.heal("the fer"),
    "stream": lambda: tok.stream_decoder().push(97),
    "look-up": lambda: (tok.token_to_id("a"), tok.id_to_token(97), tok.merges),
    "edit": lambda: tok.shrink(280).with_special_tokens(["<x>"]).save(new()),
    "steps": lambda: bpecore.load(f"{stored}/steps.model").encode("the ferry"),
    "huggingface": lambda: exported("huggingface"),
    "tiktoken": lambda: exported("tiktoken"),
    "train": lambda: train(corpus, normalization_rule_name="nfkc", encoding="mac_roman"),
    "train-regex": lambda: train(texts=["abab"], mode="byte", pattern="[ab]+|."),
    "progress": with_progress,
    "files": lambda: bpecore.encode_files(tok, f"{stored}/corpus.t?t", new(".bin")),
    "shards": lambda: bpecore.encode_files(tok, corpus, new("/")),
}

def in_a_child(work):
    \"""Return the child's status, which is 0 if `work` returned nothing.\"""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1]
    signal.alarm(20)
    try:
        status = int(bool(work()))
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)
"""


def test_a_fork_during_a_features_first_use(tmp_path):
    code = """
def excuse_late_hooks(report):
    \"""A module that is imported while a fork waits, such as logging, has only its hook for after
    the fork called. That hook then fails to release a lock which nobody has taken, or, in
    filelock, to find what its first half would have noted.\"""
    in_filelock = str(getattr(report.object, "__module__", "")).startswith("filelock")
    if in_filelock and report.exc_type is KeyError:
        return
    if not re.search("release un-?(acquired|locked) lock", str(report.exc_value)):
        sys.__unraisablehook__(report)

sys.unraisablehook = excuse_late_hooks

def fork_during(feature):
    importing = threading.Event()

    def slow_down(event, arguments):  # a module's body is about to run
        if event == "exec" and threading.current_thread() is user and not importing.is_set():
            importing.set()
            time.sleep(0.05)

    def use():
        feature()
        importing.set()

    user = threading.Thread(target=use)
    sys.addaudithook(slow_down)
    user.start()
    importing.wait()
    status = in_a_child(lambda: feature() is ...)
    user.join()
    return status

for name in ("count", "batch", "heal", "huggingface", "train", "files"):
    if in_a_child(lambda: fork_during(FEATURES[name])):
        print(name)
        break
"""
    assert run_python(HARNESS + code, STORED, tmp_path) == []


def test_no_feature_sets_off_an_import_that_a_fork_would_not_wait_for(tmp_path):
    """This sees the standard library's own late imports too, such as that of a codec."""
    code = """
from bpecore import _util

def watch(name, feature):
    def report(event, arguments):
        if event == "import" and threading.get_ident() not in _util.imports._inside:
            print(f"{name}:{arguments[0]}")

    sys.addaudithook(report)
    feature()

for name, feature in FEATURES.items():
    assert not in_a_child(lambda: watch(name, feature))
"""
    assert run_python(HARNESS + code, STORED, tmp_path) == []


def test_a_fork_while_the_drop_in_builds_a_table(tmp_path):
    code = """
from bpecore.sentencepiece import SentencePieceProcessor
processor = SentencePieceProcessor(f"{stored}/codepoint.model")
building, forked = threading.Event(), threading.Event()

def pause(frame, event, argument):
    if frame.f_code.co_name == "pieces":
        building.set()
        forked.wait()

threading.setprofile(pause)
user = threading.Thread(target=processor.id_to_piece, args=[1])
user.start()
assert building.wait(20)
print(in_a_child(lambda: processor.id_to_piece(1) != "<s>"))
forked.set()
"""
    assert run_python(HARNESS + code, STORED, tmp_path) == ["0"]


def test_a_fork_while_another_thread_sorts_the_tokens_for_healing(tmp_path):
    code = """
sorting, forked = threading.Event(), threading.Event()

def pause(frame, event, argument):
    if frame.f_code.co_name == "_text_of":
        sorting.set()
        forked.wait()

threading.setprofile(pause)
user = threading.Thread(target=tok.heal, args=["the fer"])
user.start()
assert sorting.wait(20)
print(in_a_child(lambda: tok.heal("the fer").prefix != b" fer"))
forked.set()
"""
    assert run_python(HARNESS + code, STORED, tmp_path) == ["0"]


@pytest.mark.parametrize(
    "writes",
    ["bpecore.train(texts=['ab'], vocab_size=257, mode='byte', progress=True)", "warn('')"],
)
def test_a_fork_does_not_wait_for_a_stalled_terminal(writes, tmp_path):
    code = f"""
from bpecore._util.warning import warn
import tqdm
warnings.resetwarnings()
warnings.filterwarnings("ignore", category=DeprecationWarning)
writing, forked, waited = threading.Event(), threading.Event(), []

class Stalled(io.StringIO):
    def write(self, text):
        writing.set()
        waited.append(forked.wait(20))

def show_a_bar():
    tqdm.tqdm(total=1, file=io.StringIO()).close()

sys.stderr = Stalled()
user = threading.Thread(target=lambda: {writes})
user.start()
assert writing.wait(20)
print(in_a_child(show_a_bar))
forked.set()
user.join()
print(all(waited))
"""
    assert run_python(HARNESS + code, STORED, tmp_path) == ["0", "True"]
