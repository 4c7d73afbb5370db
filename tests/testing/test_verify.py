"""`bpecore verify` passes what is right, and catches and shrinks what is wrong."""

import json
import sys
from dataclasses import replace

import hf_files as hf
import pytest
import zoo

import bpecore
from bpecore import Tokenizer
from bpecore.cli import main
from bpecore.formats.huggingface import reader
from bpecore.model import Prefix


@pytest.fixture(scope="module")
def folder(tmp_path_factory, prose):
    path = tmp_path_factory.mktemp("verify")
    (path / "corpus.txt").write_text(prose[:30_000], encoding="utf-8")
    options = {
        "codepoint": {},
        "lossy": {"normalization_rule_name": "nmt_nfkc_cf", "byte_fallback": False},
        "byte": {"mode": "byte", "special_tokens": ["<|end|>"]},
        "unsplit": {"mode": "byte", "pattern": None},
        "gaps": {"mode": "byte", "pattern": r"[a-z]+"},
    }
    for name, extra in options.items():
        bpecore.train([path / "corpus.txt"], vocab_size=500, **extra).save(path / name)
    return path


@pytest.fixture
def verify(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*arguments):
        status = main(["verify", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("name", "library"), [("llama2.model", "sentencepiece"), ("cl100k_base.tiktoken", "tiktoken")]
)
def test_published_models_pass(verify, model_path, name, library):
    status, output = verify(model_path(name), "corpus.txt", "--fuzz", 100)
    assert (status, output.splitlines()[-1]) == (0, "OK")
    assert f"100 equal to {library}" in output
    assert output.count("MB/s") == 4


@pytest.mark.parametrize("name", ["codepoint", "byte", "unsplit"])
def test_trained_models_pass_and_nothing_is_left_behind(verify, folder, name):
    before = set(folder.iterdir())
    status, output = verify(name, "--fuzz", 50)
    assert (status, output.splitlines()[-1]) == (0, "OK")
    assert set(folder.iterdir()) == before


def test_progress_goes_to_standard_error(folder, capsys):
    assert main(["verify", str(folder / "byte"), str(folder / "corpus.txt"), "--progress"]) == 0
    out, err = capsys.readouterr()
    assert "100%" in err and "%" not in out


def test_a_pattern_whose_gaps_tiktoken_drops_is_no_fault(verify):
    status, output = verify("gaps", "corpus.txt")
    assert status == 0
    assert "NOT CHECKED" in output


@pytest.mark.parametrize(
    ("name", "library"), [("codepoint", "sentencepiece"), ("byte", "tiktoken")]
)
def test_a_model_that_the_library_cannot_express(verify, tmp_path, name, library):
    model = replace(bpecore.load(name)._model, prefix=Prefix.EVERY_IF_MISSING)
    (tmp_path / "m").write_bytes(model.to_bytes())
    status, output = verify(tmp_path / "m", "corpus.txt")
    assert (status, output.splitlines()[-1]) == (0, "OK, as far as checked")
    assert f"{library} cannot express" in output


def test_loss_that_the_model_implies_is_no_fault(verify, tmp_path):
    (tmp_path / "a.txt").write_text("the\nThe\nthe 안녕\n", encoding="utf-8")
    status, output = verify("lossy", tmp_path / "a.txt")
    assert status == 0
    assert "1 unchanged" in output
    assert "1 changed as the model implies: normalization" in output
    assert "1 changed as the model implies: unknown characters" in output


@pytest.mark.parametrize("name", ["codepoint", "byte"])
def test_a_wrong_encoder_is_caught_and_its_input_shrunk(verify, monkeypatch, name):
    """The wrong ids still round-trip, so only the reference can tell."""
    right = Tokenizer.encode

    def wrong(self, text, **options):
        return right(self, text, dropout=float("th" in text), **options)

    monkeypatch.setattr(Tokenizer, "encode", wrong)
    status, output = verify(name, "corpus.txt")
    *_, title, text, ours, theirs = output.splitlines()
    assert (status, title, text.split()) == (1, "DIFFERENT ids", ["input", "'th'"])
    tokenizer = bpecore.load(name)
    assert ours.endswith(str(wrong(tokenizer, "th")))
    assert theirs.endswith(str(right(tokenizer, "th")))


def test_ignoring_special_tokens_is_caught(verify, monkeypatch):
    right = Tokenizer.encode
    monkeypatch.setattr(Tokenizer, "encode", lambda self, text, **_: right(self, text))
    status, output = verify("byte", "--fuzz", 100)
    assert status == 1
    assert "'<|end|>'" in output


@pytest.mark.parametrize(("installed", "what"), [(True, "decoded text"), (False, "round trip")])
def test_a_wrong_decoder_is_caught(verify, monkeypatch, installed, what):
    right = Tokenizer.decode
    monkeypatch.setattr(Tokenizer, "decode", lambda *a, **k: right(*a, **k).replace("x", "\x1b"))
    if not installed:
        monkeypatch.setitem(sys.modules, "sentencepiece", None)
    status, output = verify("codepoint", "corpus.txt")
    assert status == 1
    assert f"DIFFERENT {what}" in output
    assert "'x'" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("name", "library"), [("codepoint", "sentencepiece"), ("byte", "tiktoken")]
)
def test_a_missing_library_is_named(verify, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    status, output = verify(name, "corpus.txt")
    assert (status, output.splitlines()[-1]) == (0, "OK, as far as checked")
    assert output.startswith("NOT CHECKED")
    assert f"pip install {library}" in output


@pytest.mark.parametrize(
    ("name", "remark"), [("codepoint", "implies: invalid UTF-8"), ("byte", "NOT CHECKED  1 text")]
)
def test_raw_bytes(verify, tmp_path, name, remark):
    (tmp_path / "raw").write_bytes(b"caf\xe9\nplain\n")
    status, output = verify(name, tmp_path / "raw", "--encoding", "binary")
    assert status == 0
    assert remark in output


def test_checking_nothing_is_an_error(verify, tmp_path):
    (tmp_path / "empty.txt").touch()
    for arguments in (["--fuzz", 0], ["--fuzz", -1], [tmp_path / "empty.txt"]):
        status, output = verify("byte", *arguments)
        assert status == 1
        assert output.startswith("bpecore: error:")


@pytest.fixture
def hugging_face_folder(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(hf.build("deepseek")))
    return tmp_path


@pytest.mark.parametrize("name", ["", "tokenizer.json"])
def test_a_tokenizer_json_is_compared_with_hugging_face(verify, hugging_face_folder, name):
    status, output = verify(hugging_face_folder / name, "--fuzz", 50)
    assert (status, output.splitlines()[-1]) == (0, "OK")
    assert "50 equal to tokenizers" in output


def test_misreading_a_tokenizer_json_is_caught(verify, hugging_face_folder, monkeypatch):
    right = reader._byte_model
    monkeypatch.setattr(reader, "_byte_model", lambda *given: right(*given[:-1], given[-1][1:]))
    status, output = verify(hugging_face_folder, "corpus.txt")
    assert status == 1
    assert "DIFFERENT ids" in output


def test_hugging_face_is_no_guide_to_a_changed_tokenizer(verify, hugging_face_folder):
    status, output = verify(hugging_face_folder, "--pattern", "gpt2", "--fuzz", 20)
    assert (status, output.splitlines()[-1]) == (0, "OK, as far as checked")
    assert "verify that file alone" in output


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("unigram-nfkc", "sentencepiece"),
        ("unigram-json", "tokenizers"),
        ("wordpiece", "tokenizers"),
    ],
)
def test_unigram_and_wordpiece_pass_and_a_fault_is_caught(
    verify, tmp_path, monkeypatch, name, library
):
    tok = zoo.get(name)
    if library == "tokenizers":  # as users come by such a `.model`
        tok.export(tmp_path / "folder", "huggingface")
        tok = bpecore.load(tmp_path / "folder")
    tok.save(tmp_path / "m.model")
    (tmp_path / "a.txt").write_text("a <unk> b</s>\nthe class\n", encoding="utf-8")
    status, output = verify(tmp_path / "m.model", tmp_path / "a.txt", "--fuzz", 50)
    assert (status, output.splitlines()[-1]) == (0, "OK")
    assert f"50 equal to {library}" in output

    right = Tokenizer.encode
    monkeypatch.setattr(Tokenizer, "encode", lambda *a, **k: sorted(right(*a, **k)))
    status, output = verify(tmp_path / "m.model", "corpus.txt")
    assert status == 1
    assert "DIFFERENT ids" in output


@pytest.mark.parametrize("repository", ["google-t5/t5-small", "google-bert/bert-base-uncased"])
def test_t5_and_bert_pass_by_their_addresses(verify, repository):
    hf.hub_file(repository, "tokenizer.json")  # which skips the test where there is no hub
    status, output = verify(f"hf://{repository}", "--fuzz", 100)
    assert (status, output.splitlines()[-1]) == (0, "OK")
    assert "100 equal to tokenizers" in output
