"""What release 0.1.0 stored still opens, and what it offered still exists.

data/release/make.py wrote the files, under that release.
"""

import dataclasses
import inspect
import io
import json
import pickle
import pkgutil
import re
import shutil
import subprocess
import sys
from array import array
from itertools import pairwise
from pathlib import Path

import pytest

import bpecore
from bpecore import sentencepiece as spm
from bpecore.cli import main

TESTS = Path(__file__).parent
STORED = TESTS / "data" / "release"
RESULTS = json.loads((STORED / "results.json").read_bytes())
NAMES = json.loads((STORED / "names.json").read_bytes())
LINES = (STORED / "corpus.txt").read_text(encoding="utf-8").splitlines()


def stored_model(name):
    return bpecore.load(STORED / f"{name}.model")


def unpickled(name):
    return pickle.loads((STORED / "pickles" / f"{name}.pickle").read_bytes())


def assert_gives_stored_results(tok, name):
    stored = RESULTS[name]
    assert [tok.encode(text) for text in stored["texts"]] == stored["ids"]
    with_special = tok.encode_batch(stored["texts"], allowed_special="all")
    assert list(with_special) == stored["ids_with_special"]
    assert [tok.decode(ids) for ids in with_special] == stored["decoded"]
    assert [tok.id_to_token(i) for i in range(tok.vocab_size)] == stored["tokens"]
    assert [list(pair) for pair in tok.merges] == stored["merges"]
    assert tok.special_tokens == stored["special_tokens"]
    assert [tok.bos_id, tok.eos_id] == stored["markers"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_model_opens_whole_and_stays_so_when_saved_again(name, tmp_path):
    tok = stored_model(name)
    assert_gives_stored_results(tok, name)
    tok.save(tmp_path / "again.model")
    assert_gives_stored_results(bpecore.load(tmp_path / "again.model"), name)


@pytest.mark.parametrize("name", ["tokens.bin", "tokens.npy", "shards"])
def test_token_files_decode(name, capfd):
    assert main(["decode", str(STORED / "steps.model"), str(STORED / name)]) == 0
    assert capfd.readouterr().out == "".join(RESULTS["steps"]["decoded"][: len(LINES)])


def test_a_token_file_is_written_as_it_was(tmp_path):
    options = {"document": "line", "allowed_special": "all"}
    for name in ("tokens.bin", "tokens.npy"):
        bpecore.encode_files(
            stored_model("steps"), STORED / "corpus.txt", tmp_path / name, **options
        )
        for file in (name, f"{name}.offsets"):
            assert (tmp_path / file).read_bytes() == (STORED / file).read_bytes()
    ids = array("H", (STORED / "tokens.bin").read_bytes())
    ends = array("Q", (STORED / "tokens.bin.offsets").read_bytes())
    documents = [ids[start:end].tolist() for start, end in pairwise(ends)]
    assert documents == RESULTS["steps"]["ids_with_special"][: len(LINES)]


def test_a_shard_folder_can_be_written_again(tmp_path):
    folder = shutil.copytree(STORED / "shards", tmp_path / "shards")
    written = bpecore.encode_files(
        stored_model("steps"), STORED / "corpus.txt", folder, document="line", allowed_special="all"
    )
    ids = b"".join(Path(path).read_bytes() for path in written.paths)
    assert ids == (STORED / "tokens.bin").read_bytes()
    assert sorted(map(str, folder.glob("*.bin"))) == list(written.paths)


def test_a_pickled_tokenizer_opens():
    assert_gives_stored_results(unpickled("Tokenizer"), "steps")


def test_pickled_results_open():
    tok = stored_model("steps")
    batch = unpickled("Batch")
    assert type(batch) is bpecore.Batch and list(batch) == RESULTS["steps"]["ids"]
    token = unpickled("Token")
    assert type(token) is bpecore.Token and token == tok.tokenize(LINES[0])[1]
    merge = unpickled("Merge")
    assert type(merge) is bpecore.Merge and merge[:6] == (256, 97, 98, "ab", 2, 2)
    files = unpickled("TokenFiles")
    assert type(files) is bpecore.TokenFiles
    assert (files.dtype, files.documents, files.skipped, files.reused) == ("uint16", 4, 0, 0)
    assert sum((STORED / path).stat().st_size for path in files.paths) == 2 * files.tokens
    assert repr(files).startswith("TokenFiles(")  # which reads every field


@pytest.mark.parametrize(
    ("name", "model", "prompt"),
    [("Healing", "plain", "The ferry ret"), ("Healing-codepoint", "codepoint", "Th")],
)
def test_a_pickled_healing_goes_on(name, model, prompt):
    old, new = unpickled(name), stored_model(model).heal(prompt)
    assert type(old) is bpecore.Healing and old == new and old.prefix
    assert [old.after(i) for i in old.allowed] == [new.after(i) for i in new.allowed]


def test_pickled_errors_open():
    assert repr(unpickled("ModelError")) == repr(bpecore.ModelError("a model"))
    assert repr(unpickled("CorpusError")) == repr(bpecore.CorpusError("a corpus"))


def test_the_pickles_of_the_drop_in_open():
    stored = RESULTS["codepoint"]
    processor = unpickled("SentencePieceProcessor")
    assert type(processor) is spm.SentencePieceProcessor
    assert processor.encode(stored["texts"]) == [[1, *ids] for ids in stored["ids"]]
    assert processor.id_to_piece(list(range(len(processor)))) == stored["tokens"]
    empty = unpickled("SentencePieceProcessor-empty")
    empty.load(STORED / "codepoint.model")
    assert empty.encode(stored["texts"]) == stored["ids"]
    assert unpickled("SentencePieceNormalizer").normalize("ﬁve") == "▁five"
    assert type(unpickled("SentencePieceTrainer")) is spm.SentencePieceTrainer
    assert unpickled("ThreadPool").num_threads() == 3


def test_pickled_functions_and_classes_open():
    """A task that waits in a cluster's queue names its function in this way."""
    public = [
        pkgutil.resolve_name(name) for name in NAMES["python"] if "." not in name.split(":")[1]
    ]
    assert unpickled("functions") == public


@pytest.mark.parametrize("name", [path.stem for path in sorted(STORED.glob("pickles/*"))])
def test_a_new_pickle_names_only_public_paths(name):
    named = []

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.append((module, name))
            return super().find_class(module, name)

    thing = unpickled(name)
    again = Watcher(io.BytesIO(pickle.dumps(thing))).load()
    others = ("builtins", "tblib.pickling_support")  # importing Dask has tblib pickle exceptions
    ours = [f"{module}:{name}" for module, name in named if module not in others]
    assert ours and set(ours) <= set(NAMES["python"])
    assert type(again) is type(thing)
    if name.startswith("Healing"):
        assert [*map(again.after, again.allowed)] == [*map(thing.after, thing.allowed)]


def test_an_old_pickle_opens_before_the_package_is_imported():
    code = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer)))"
    data = (STORED / "pickles" / "Batch.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True)
    assert (int(done.stdout), done.stderr) == (len(RESULTS["steps"]["ids"]), b"")


def test_every_public_name_exists_and_takes_its_arguments():
    for name, arguments in NAMES["python"].items():
        owner, _, member = name.rpartition(".")
        if ":" in owner and dataclasses.is_dataclass(pkgutil.resolve_name(owner)):
            assert member in pkgutil.resolve_name(owner).__dataclass_fields__
            continue
        thing = pkgutil.resolve_name(name)
        if arguments is not None:
            assert_takes(thing, [argument.split() for argument in arguments], name)


def assert_takes(function, arguments, where):
    """Bind the shortest call that the release took, and the longest by position and by name."""
    parameters = inspect.signature(function).parameters.values()
    signature = inspect.Signature([p for p in parameters if p.name != "self"])
    named = [(name, kind, need) for name, kind, need in arguments if not kind.startswith("VAR_")]
    only_by_position = [name for name, kind, _ in named if kind == "POSITIONAL_ONLY"]
    by_position = [name for name, kind, _ in named if kind.startswith("POSITIONAL")]
    by_name = {name: name for name, kind, _ in named if "KEYWORD" in kind}
    required = {name for name, _, need in named if need == "required"}
    calls = [
        (only_by_position, by_name),
        (only_by_position, {name: name for name in by_name if name in required}),
        (by_position, {name: name for name in by_name if name not in by_position}),
    ]
    for positions, keywords in calls:
        try:
            bound = signature.bind(*positions, **keywords).arguments
        except TypeError as error:
            pytest.fail(f"{where}: {error}")
        for name in positions[len(only_by_position) :]:
            assert bound.get(name) == name, f"{where}: {name} has moved"


@pytest.mark.parametrize("command", NAMES["flags"])
def test_every_flag_exists(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    shown = set(re.findall(r"(?<![\w-])--?\w[\w-]*", capsys.readouterr().out))
    assert set(NAMES["flags"][command]) <= shown


def test_the_c_header_keeps_its_functions_and_constants(tmp_path):
    """C allows a function to be declared again only with the same types."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler named cc")
    lines = ['#include "bpecore.h"']
    for declaration in NAMES["c"]["functions"]:
        name = re.search(r"(\w+)\(", declaration)[1]
        lines += [f'_Static_assert(sizeof &{name}, "{name}");', declaration]
    for name, value in NAMES["c"]["constants"].items():
        comparison = ">=" if name.startswith("BPE_MAX_") else "=="
        lines.append(f'_Static_assert({name} {comparison} {value}, "{name}");')
    (tmp_path / "old.c").write_text("\n".join(lines) + "\n")
    command = ["cc", "-std=c11", "-fsyntax-only", f"-I{TESTS.parent / 'csrc'}", tmp_path / "old.c"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
