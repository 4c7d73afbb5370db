"""Unigram training. Its slow twin is sentencepiece, whose sums are rounded differently."""

import io
import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import sentencepiece

import bpecore
from bpecore.trainer import CODEPOINT_DEFAULTS

sentencepiece.set_min_log_level(3)


def train(*files, **options):
    return bpecore.train(*files, algorithm="unigram", **options)


def opened(tok):
    return sentencepiece.SentencePieceProcessor(model_proto=tok.to_bytes())


def reference(lines, **options):
    writer = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=writer, **CODEPOINT_DEFAULTS | options
    )
    return sentencepiece.SentencePieceProcessor(model_proto=writer.getvalue())


def scores(sp):
    return {sp.id_to_piece(i): sp.get_score(i) for i in range(len(sp))}


@pytest.fixture(scope="module")
def lines(prose):
    return [line for line in prose[:300_000].split("\n") if line]


def test_the_model_is_as_good_as_sentencepieces(lines):
    held_out, seen = lines[::10], [line for n, line in enumerate(lines) if n % 10]
    tok = train(texts=seen, vocab_size=1500)
    ours, theirs = opened(tok), reference(seen, vocab_size=1500, num_threads=1)
    assert (tok.algorithm, tok.vocab_size) == ("unigram", 1500)
    assert len(scores(ours).keys() & scores(theirs).keys()) >= 0.98 * 1500
    assert list(tok.encode_batch(held_out)) == ours.encode(held_out)
    assert [tok.decode(tok.encode(line)) for line in held_out] == held_out
    paths = [sp.get_score(sp.encode(" ".join(held_out))) for sp in (ours, theirs)]
    assert len(paths[0]) == pytest.approx(len(paths[1]), rel=0.003)
    assert sum(paths[0]) == pytest.approx(sum(paths[1]), rel=0.002)


@pytest.mark.parametrize("seed", range(24))
def test_one_round_gives_sentencepieces_pieces_and_scores(seed):
    """With room for every piece there is no cut by loss, where rounding could choose."""
    rng = random.Random(seed)
    letters = rng.choice(["abcde", "abc12.,", "aбвг中文字あ"])
    words = ["".join(rng.choices(letters, k=rng.randint(1, 6))) for _ in range(60)]
    gap, length = ("", 1500) if seed % 8 == 0 else (" ", 12)  # long words underflow a double
    lines = [
        gap.join(rng.choices(words, k=rng.randint(2, length))) for _ in range(1200 // length + 3)
    ]
    lines.append("Q")  # sentencepiece gives extra weight to the seeds that end its last line
    switches = ["split_by_whitespace", "split_by_unicode_script", "split_digits"]
    options = {name: rng.random() < 0.7 for name in switches} | {
        "max_sentencepiece_length": rng.choice([3, 16]),
        "num_sub_iterations": rng.randint(1, 3),
        "character_coverage": 1.0,
        "vocab_size": 9000,
        "hard_vocab_limit": False,
    }
    expected = scores(reference(lines, max_sentence_length=10**6, num_threads=1, **options))
    assert scores(opened(train(texts=lines, **options))) == pytest.approx(expected, abs=0.02)


def test_threads_workers_and_the_order_of_lines_change_nothing(lines, tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("\n".join(lines * 8), "utf-8")
    expected = train(path, vocab_size=1000, threads=1).to_bytes()
    assert train(path, vocab_size=1000, threads=3).to_bytes() == expected
    with ThreadPoolExecutor(2) as workers:
        assert train(path, vocab_size=1000, executor=workers).to_bytes() == expected
    assert train(texts=lines[::-1] * 8, vocab_size=1000).to_bytes() == expected


def test_a_fraction_as_a_weight_counts_as_that_fraction(lines, tmp_path):
    once, twice = tmp_path / "once.txt", tmp_path / "twice.txt"
    text = "".join(f"{line} .\n" for line in lines[:2000])
    once.write_text(text, "utf-8")
    twice.write_text(text * 2, "utf-8")
    assert train({twice: 0.5}, vocab_size=800) == train(once, vocab_size=800)


def test_the_words_of_a_frequency_list_become_pieces(prose):
    counts = Counter(word for word in prose[:100_000].split() if word.isalpha())
    tok = train(counts=counts, vocab_size=800)
    assert all(len(tok.encode(word)) == 1 for word, _ in counts.most_common(30))


def test_reserved_tokens_and_the_whole_alphabet_are_kept(lines):
    tok = train(
        texts=[f"{line}<|end|> qzq" for line in lines[:1000]],
        vocab_size=600,
        special_tokens=["<|end|>"],
        user_defined_symbols=["<u>"],
        required_chars="語",
    )
    pieces = scores(opened(tok))
    assert {"語", "q", "z", "<u>", "<|end|>"} <= pieces.keys()
    assert not any("|e" in piece for piece in pieces.keys() - {"<|end|>"})
    assert all(map(math.isfinite, pieces.values()))
    assert tok.encode("<|end|>", allowed_special="all") == [tok.special_tokens["<|end|>"]]


@pytest.mark.parametrize("limit", [{"min_frequency": 200}, {"seed_sentencepiece_size": 50}])
def test_fewer_seeds_give_fewer_tokens(lines, limit):
    options = {"texts": lines[:1000], "vocab_size": 900}
    assert train(**options).vocab_size == 900
    reachable = train(**options, **limit, hard_vocab_limit=False).vocab_size
    with pytest.raises(ValueError, match=f"gives at most {reachable} tokens"):
        train(**options, **limit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "wordpiece"}, '"bpe" or "unigram"'),
        ({"mode": "byte"}, 'needs mode="codepoint"'),
        ({"on_merge": print}, "makes no merges"),
        ({"auto_character_coverage": True}, "is for BPE"),
        ({"shrinking_factor": 1}, "from 0.5 to 0.95"),
        ({"seed_sentencepiece_size": -1}, "from 0 to"),
        ({"algorithm": "bpe", "shrinking_factor": 0.8}, 'an option of algorithm="unigram"'),
    ],
)
def test_what_does_not_apply_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bpecore.train(texts=["ab"], vocab_size=300, **{"algorithm": "unigram"} | options)


def test_a_base_goes_only_with_bpe():
    options = {"texts": ["ab ab abc"], "vocab_size": 300, "hard_vocab_limit": False}
    with pytest.raises(ValueError, match="takes no base"):
        train(base=bpecore.train(**options), **options)
    with pytest.raises(ValueError, match="merges"):
        bpecore.train(base=train(**options), **options)
