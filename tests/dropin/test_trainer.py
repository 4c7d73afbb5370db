"""`SentencePieceTrainer`: options, input and output, against sentencepiece."""

from pathlib import Path

import pytest
import sentencepiece

from bpecore import sentencepiece as dropin
from bpecore._native.words import WordCounter


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("hello world abc\nfoo bar 123\n")
    Path("r.tsv").write_text("61\t42\n")


ACCEPTED = {
    "vocab_size": [" +24 "],
    "split_digits": ["yes", "", "T", "n"],
    "model_type": ["BPE"],
    "character_coverage": [0.98, "1"],
    "input_sentence_size": [101, 2**63],
    "name": ["nfkc"],
    "normalization_rule_name": [""],
    "normalization_rule_tsv": ["", "r.tsv"],
    "denormalization_rule_tsv": ["", "r.tsv"],
    "input": ["a.txt,", "a.txt,a.txt", ["a.txt"], Path("a.txt")],
    "input_format": ["text"],
    "user_defined_symbols": [
        *("", [], "a,b,", 'a"b,"c""d"e,f', '"a,b', 'x,"y,z"'),
        *([1], ["\n", "a b", '"'], ["<s>"], ["x\0y", "z"]),
    ],
    "required_chars": ["\t", "\x1f"],
    "num_sub_iterations": [3],
    "shrinking_factor": [0.5, 0.95],
    "max_sentence_length": [11],
    "max_sentencepiece_length": [512],
    "train_extremely_large_corpus": [True],
    "self_test_sample_size": ["x"],
    "minloglevel": [3],
}
VALUE_ERRORS = {
    "vocab_size": ["x", 24.0, "0x18", "2_4", 2**31],
    "split_digits": [2, None],
    "model_type": ["x", 2],
    "character_coverage": ["x"],
    "input_sentence_size": [-1],
    "pretokenizer": [lambda text: ["a"]],
}
RUNTIME_ERRORS = {
    "vocab_size": [0, 5, 999],
    "character_coverage": [0.5, "nan", 1e99],
    "input_sentence_size": [5],
    "name": ["x"],
    "normalization_rule_name": ["user_defined"],
    "normalization_rule_tsv": ["missing", "a.txt"],
    "input": ["", "missing"],
    "input_format": ["x", "tsv"],
    "model_prefix": ["m"],
    "model_writer": [None],
    "user_defined_symbols": [[""], "a,,b", ["a", "a"], ["<unk>"], ["\0"]],
    "required_chars": [" ", "▅"],
    "num_threads": [0, 1025],
    "num_sub_iterations": [0],
    "shrinking_factor": [0.4],
    "max_sentence_length": [9],
    "max_sentencepiece_length": [0, 513],
    "escape_whitespaces": [False],
    "use_all_vocab": [True],
    "seed_sentencepieces_file": ["a.txt"],
    "auto_character_coverage": [True],
    "unk_id": [-1, 1, 24],
    "unk_piece": ["", "<s>"],
    "pad_piece": [""],
    "no_such_option": [1],
    "pretokenizer": [lambda text: 1 / 0, lambda text: None, list],
}
OUTCOMES = {None: ACCEPTED, ValueError: VALUE_ERRORS, RuntimeError: RUNTIME_ERRORS}


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        (name, value, error)
        for error, options in OUTCOMES.items()
        for name, values in options.items()
        for value in values
    ],
)
def test_an_option_is_stored_or_refused_alike(same, train, tableless, name, value, error):
    options = {"input": "a.txt", "vocab_size": 24, name: value}
    same(lambda spm: tableless(train(spm, **options)), raises=error)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        *((line, None) for line in ("a\t1\r", "a\t+2", "a\t 02", "\t1")),
        *((line, RuntimeError) for line in ("a\t0", "a\t", "a\t1\t", "", "a\t" + "9" * 19)),
    ],
)
def test_tsv_lines(same, train, tableless, line, error):
    Path("t.tsv").write_bytes(f"ab\t1\n{line}\nbc\t2\n".encode())
    options = {"input": "t.tsv", "input_format": "tsv", "hard_vocab_limit": False}
    same(lambda spm: tableless(train(spm, **options)), raises=error)


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        (["a\nb\r\n", b"\xffc"], None),
        ([1], ValueError),
        *((lines, RuntimeError) for lines in ([], ["\ud800"], ["▅"], [" "])),
    ],
)
def test_iterators(same, train, tableless, lines, error):
    same(lambda spm: tableless(train(spm, lines, hard_vocab_limit=False)), raises=error)


@pytest.mark.parametrize(
    ("skipped", "message"),
    [
        ("x" * 4193, "skipped 99 lines of over 4192 bytes"),
        ("a▅b", r"skipped 99 lines with U\+2585"),
    ],
    ids=["long", "reserved"],
)
def test_skipped_lines_get_one_warning_with_their_number(skipped, message):
    Path("a.txt").write_text(f"{skipped}\n" * 99 + "\n" + "y" * 4192, encoding="utf-8")
    with pytest.warns(UserWarning, match=message) as caught:
        dropin.SentencePieceTrainer.train(
            input="a.txt", model_prefix="m", model_type="bpe", vocab_size=8
        )
    assert [warning.filename for warning in caught] == [__file__]


def test_merging_gets_the_threads(train, monkeypatch):
    seen, merges = [], WordCounter.merges

    def spy(counter, core, wanted, limits, threads):
        seen.append(threads)
        return merges(counter, core, wanted, limits, threads)

    monkeypatch.setattr(WordCounter, "merges", spy)
    for threads in (1, 3):
        train(dropin, input="a.txt", vocab_size=24, num_threads=threads)
    assert seen == [1, 3]


@pytest.mark.parametrize(
    ("extra", "error"),
    [
        ("", None),
        (" --vocabulary_output_piece_score=false", None),
        (" -x", RuntimeError),
        (" --unk_id", ValueError),
    ],
)
def test_flags_and_the_files_that_they_write(same, extra, error):
    def run(spm):
        result = spm.SentencePieceTrainer.Train(
            "--input=a.txt --model_prefix=m model_type=bpe --vocab_size=30 --vocab_size=31 "
            "--split_digits --unk_surface=a=b --normalization_rule_name=identity" + extra
        )
        return result, Path("m.model").read_bytes(), Path("m.vocab").read_bytes()

    same(run, raises=error)


def test_llama_options_on_prose_give_the_same_files(same, prose):
    Path("prose.txt").write_text(prose, encoding="utf-8")

    def run(spm):
        spm.SentencePieceTrainer.train(
            input="prose.txt",
            model_prefix="m",
            model_type="bpe",
            vocab_size=4000,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            input_sentence_size=200_000_000,
            character_coverage=0.99995,
            byte_fallback=True,
            split_digits=True,
            allow_whitespace_only_pieces=True,
        )
        return Path("m.model").read_bytes(), Path("m.vocab").read_bytes()

    assert same(run)[1].count(b"\n") == 4000


@pytest.mark.parametrize("extra", [{}, {"add_dummy_prefix": True}])
@pytest.mark.parametrize("source", [{"rule_name": "nfkc_cf"}, {"norm_map": [("o", "0")]}])
def test_a_normalizer_object(same, train, tableless, source, extra):
    def run(spm):
        normalizer = spm.SentencePieceNormalizer(**source)
        return tableless(train(spm, input="a.txt", vocab_size=24, normalizer=normalizer, **extra))

    same(run, raises=ValueError if extra else None)


@pytest.mark.parametrize("kind", ["word", "char"])
def test_other_model_types_are_refused_by_name(train, kind):
    options = {"input": "a.txt", "model_type": kind, "hard_vocab_limit": False}
    with pytest.raises(RuntimeError, match=kind):
        train(dropin, **options)
    with pytest.raises(RuntimeError, match=f"(?i){kind}"):
        dropin.SentencePieceProcessor(model_proto=train(sentencepiece, **options))


def test_forms_that_sentencepiece_refuses_or_mangles(train):
    normalizer = dropin.SentencePieceNormalizer(rule_tsv=Path("r.tsv"))
    options = {"user_defined_symbols": ("x", "y"), "normalizer": normalizer}
    model = train(dropin, sentence_iterator=["aa"], hard_vocab_limit=False, **options)
    Path("m.model").write_bytes(model)
    sp = dropin.SentencePieceProcessor(Path("m.model"))
    assert sp.encode("aaxy", out_type=str) == ["▁BB", "x", "y"]
    with pytest.raises(TypeError, match="either"):
        dropin.SentencePieceTrainer.train("--input=a.txt", vocab_size=30)


def test_the_default_type_is_unigram(prose):
    Path("prose.txt").write_text(prose[:50_000], encoding="utf-8")
    dropin.SentencePieceTrainer.train(input="prose.txt", model_prefix="m", vocab_size=500)
    ours, theirs = (spm.SentencePieceProcessor("m.model") for spm in (dropin, sentencepiece))
    assert ours.encode(prose[:5000]) == theirs.encode(prose[:5000])
    assert len(theirs.nbest_encode("the class", nbest_size=2)) == 2  # which BPE refuses
    assert Path("m.vocab").read_bytes().count(b"\n") == len(theirs) == 500


def test_sampled_lines_come_from_everywhere_and_follow_the_seed(train):
    lines = [chr(0x4E00 + n) for n in range(1000)]

    def sample(seed):
        dropin.set_random_generator_seed(seed)
        model = train(dropin, lines, input_sentence_size=200, hard_vocab_limit=False)
        sp = dropin.SentencePieceProcessor(model_proto=model)
        return [n for n, i in enumerate(sp.piece_to_id(lines)) if i]

    kept = sample(1)
    assert len(kept) == 200
    assert 70 < sum(n < 500 for n in kept) < 130
    assert sample(1) == kept != sample(2)
