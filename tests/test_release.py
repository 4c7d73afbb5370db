"""What each release stored still opens, and what it offered still exists.

data/releases/ has a folder for each, named by its commit. The make.py there wrote the files.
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
FIRST = TESTS / "data" / "releases" / "9812e07"
SECOND = FIRST.with_name("43305ba")
LINES = (FIRST / "corpus.txt").read_text(encoding="utf-8").splitlines()


@pytest.fixture(params=[FIRST, SECOND], ids=lambda folder: folder.name)
def release(request):
    return request.param


def results(release):
    return json.loads((release / "results.json").read_bytes())


def names(release):
    return json.loads((release / "names.json").read_bytes())


def stored_files(pattern):
    paths = sorted(FIRST.parent.glob(f"*/{pattern}"))
    return [pytest.param(path, id=path.relative_to(FIRST.parent).as_posix()) for path in paths]


def unpickled(release, name):
    return pickle.loads((release / "pickles" / f"{name}.pickle").read_bytes())


def assert_gives_stored_results(tok, stored):
    assert [tok.encode(text) for text in stored["texts"]] == stored["ids"]
    with_special = tok.encode_batch(stored["texts"], allowed_special="all")
    assert list(with_special) == stored["ids_with_special"]
    assert [tok.decode(ids) for ids in with_special] == stored["decoded"]
    assert [tok.id_to_token(i) for i in range(tok.vocab_size)] == stored["tokens"]
    assert [list(pair) for pair in tok.merges] == stored["merges"]
    assert tok.special_tokens == stored["special_tokens"]
    assert [tok.bos_id, tok.eos_id] == stored["markers"]
    assert tok.config == stored.get("config", {})


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("path", stored_files("*.model"))
def test_a_model_opens_whole_and_stays_so_when_saved_again(path, compact, tmp_path):
    stored = results(path.parent)[path.stem]
    tok = bpecore.load(path)
    assert_gives_stored_results(tok, stored)
    tok.save(tmp_path / "again.model", compact=compact)
    assert_gives_stored_results(bpecore.load(tmp_path / "again.model"), stored)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        (FIRST, "tokens.bin"),
        (FIRST, "tokens.npy"),
        (FIRST, "shards"),
        (SECOND, "lines.bin"),
        (SECOND, "shards"),
    ],
)
def test_token_files_decode(release, name, capfd):
    assert main(["decode", str(release / "steps.model"), str(release / name)]) == 0
    assert capfd.readouterr().out == "".join(results(release)["steps"]["decoded"][: len(LINES)])


def test_a_token_file_of_lines_with_no_line_feeds_decodes_to_its_lines(capfd):
    assert main(["decode", str(SECOND / "codepoint.model"), str(SECOND / "default.bin")]) == 0
    assert capfd.readouterr().out.splitlines(keepends=True) == [f"{line}\n" for line in LINES]


def test_a_token_file_is_written_as_it_was(tmp_path):
    tok = bpecore.load(FIRST / "steps.model")
    options = {"document": "line", "allowed_special": "all"}
    for name in ("tokens.bin", "tokens.npy"):
        bpecore.encode_files(tok, FIRST / "corpus.txt", tmp_path / name, **options)
        for file in (name, f"{name}.offsets"):
            assert (tmp_path / file).read_bytes() == (FIRST / file).read_bytes()
    ids = array("H", (FIRST / "tokens.bin").read_bytes())
    ends = array("Q", (FIRST / "tokens.bin.offsets").read_bytes())
    documents = [ids[start:end].tolist() for start, end in pairwise(ends)]
    assert documents == results(FIRST)["steps"]["ids_with_special"][: len(LINES)]


def test_a_shard_folder_can_be_written_again(release, tmp_path):
    folder = shutil.copytree(release / "shards", tmp_path / "shards")
    tok = bpecore.load(release / "steps.model")
    options = {"document": "line", "allowed_special": "all"}
    written = bpecore.encode_files(tok, release / "corpus.txt", folder, **options)
    ids = b"".join(Path(path).read_bytes() for path in written.paths)
    assert ids == (FIRST / "tokens.bin").read_bytes()
    assert sorted(map(str, folder.glob("*.bin"))) == list(written.paths)


def test_a_pickled_tokenizer_opens(release):
    assert_gives_stored_results(unpickled(release, "Tokenizer"), results(release)["steps"])


def test_pickled_results_open(release):
    tok = bpecore.load(release / "steps.model")
    batch = unpickled(release, "Batch")
    assert type(batch) is bpecore.Batch and list(batch) == results(release)["steps"]["ids"]
    token = unpickled(release, "Token")
    assert type(token) is bpecore.Token and token == tok.tokenize(LINES[0])[1]
    merge = unpickled(release, "Merge")
    assert type(merge) is bpecore.Merge and merge[:6] == (256, 97, 98, "ab", 2, 2)
    files = unpickled(release, "TokenFiles")
    assert type(files) is bpecore.TokenFiles
    assert (files.dtype, files.documents, files.skipped, files.reused) == ("uint16", 4, 0, 0)
    assert sum((release / path).stat().st_size for path in files.paths) == 2 * files.tokens
    assert repr(files).startswith("TokenFiles(")  # which reads every field


@pytest.mark.parametrize(
    ("release", "name", "model", "prompt"),
    [
        (FIRST, "Healing", "plain", "The ferry ret"),
        (FIRST, "Healing-codepoint", "codepoint", "Th"),
        (SECOND, "Healing", "compact", "The ferry ret"),
        (SECOND, "Healing-codepoint", "codepoint", "Th"),
    ],
)
def test_a_pickled_healing_goes_on(release, name, model, prompt):
    old, new = unpickled(release, name), bpecore.load(release / f"{model}.model").heal(prompt)
    assert type(old) is bpecore.Healing and old == new and old.prefix
    assert [old.after(i) for i in old.allowed] == [new.after(i) for i in new.allowed]


def test_pickled_errors_open():
    assert repr(unpickled(FIRST, "ModelError")) == repr(bpecore.ModelError("a model"))
    assert repr(unpickled(FIRST, "CorpusError")) == repr(bpecore.CorpusError("a corpus"))


def test_a_pickled_processor_and_normalizer_open(release):
    stored = results(release)["codepoint"]
    processor = unpickled(release, "SentencePieceProcessor")
    assert type(processor) is spm.SentencePieceProcessor
    assert processor.encode(stored["texts"]) == [[1, *ids] for ids in stored["ids"]]
    assert processor.id_to_piece(list(range(len(processor)))) == stored["tokens"]
    assert unpickled(release, "SentencePieceNormalizer").normalize("ﬁve") == "▁five"


def test_the_other_pickles_of_the_drop_ins_open():
    stored = results(FIRST)["codepoint"]
    empty = unpickled(FIRST, "SentencePieceProcessor-empty")
    empty.load(FIRST / "codepoint.model")
    assert empty.encode(stored["texts"]) == stored["ids"]
    assert type(unpickled(FIRST, "SentencePieceTrainer")) is spm.SentencePieceTrainer
    assert unpickled(FIRST, "ThreadPool").num_threads() == 3
    encoding = unpickled(SECOND, "Encoding")
    assert encoding.encode("the<|end|>", allowed_special="all") == [ord("t"), 256, 257]


def test_pickled_functions_and_classes_open():
    """A task that waits in a cluster's queue names its function in this way."""
    public = [name for name in names(FIRST)["python"] if "." not in name.split(":")[1]]
    assert unpickled(FIRST, "functions") == list(map(pkgutil.resolve_name, public))


@pytest.mark.parametrize("path", stored_files("pickles/*"))
def test_a_new_pickle_names_only_public_paths(path):
    named = []

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.append((module, name))
            return super().find_class(module, name)

    thing = pickle.loads(path.read_bytes())
    again = Watcher(io.BytesIO(pickle.dumps(thing))).load()
    # Importing Dask has tblib pickle exceptions.
    others = ("builtins", "functools", "tblib.pickling_support")
    ours = [f"{module}:{name}" for module, name in named if module not in others]
    assert ours and set(ours) <= set(names(SECOND)["python"])
    assert type(again) is type(thing)
    if path.stem.startswith("Healing"):
        assert [*map(again.after, again.allowed)] == [*map(thing.after, thing.allowed)]


def test_an_old_pickle_opens_before_the_package_is_imported(release):
    code = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer)))"
    data = (release / "pickles" / "Batch.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True)
    assert (int(done.stdout), done.stderr) == (len(results(release)["steps"]["ids"]), b"")


def test_every_public_name_exists_and_takes_its_arguments(release):
    for name, arguments in names(release)["python"].items():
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


def test_every_flag_exists(release, capsys):
    for command, flags in names(release)["flags"].items():
        with pytest.raises(SystemExit):
            main([command, "--help"])
        shown = set(re.findall(r"(?<![\w-])--?\w[\w-]*", capsys.readouterr().out))
        assert set(flags) <= shown, command


def test_the_c_header_keeps_its_functions_and_constants(release, tmp_path):
    """C allows a function to be declared again only with the same types."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler named cc")
    lines = ['#include "bpecore.h"']
    for declaration in names(release)["c"]["functions"]:
        name = re.search(r"(\w+)\(", declaration)[1]
        lines += [f'_Static_assert(sizeof &{name}, "{name}");', declaration]
    for name, value in names(release)["c"]["constants"].items():
        comparison = ">=" if name.startswith("BPE_MAX_") else "=="
        lines.append(f'_Static_assert({name} {comparison} {value}, "{name}");')
    (tmp_path / "old.c").write_text("\n".join(lines) + "\n")
    command = ["cc", "-std=c11", "-fsyntax-only", f"-I{TESTS.parent / 'csrc'}", tmp_path / "old.c"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
