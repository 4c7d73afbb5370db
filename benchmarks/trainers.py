"""Each library's way to train on a file.

A trainer returns what has to equal the reference's: for codepoint BPE the tokens. For byte
mode and Unigram, where no two libraries agree on every token, it is their number.
"""

import io
from pathlib import Path

from encoders import PATTERNS


def train_bpecore(mode: str, corpus: str, size: int, threads: int) -> object:
    import bpecore

    if mode == "byte":
        tok = bpecore.train(corpus, vocab_size=size, threads=threads, mode=mode, pattern="gpt2")
        return tok.vocab_size
    if mode == "unigram":
        return bpecore.train(corpus, vocab_size=size, threads=threads, algorithm=mode).vocab_size
    tok = bpecore.train(corpus, vocab_size=size, threads=threads)
    return list(map(tok.id_to_token, range(size)))


def train_sentencepiece(mode: str, corpus: str, size: int, threads: int) -> object:
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    model = io.BytesIO()
    SentencePieceTrainer.train(  # with the options that are bpecore's defaults
        input=corpus,
        model_writer=model,
        model_type="unigram" if mode == "unigram" else "bpe",
        vocab_size=size,
        num_threads=threads,
        allow_whitespace_only_pieces=True,
        byte_fallback=True,
        character_coverage=0.99995,
        max_sentence_length=2**20,
        minloglevel=2,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        split_digits=True,
    )
    tok = SentencePieceProcessor(model_proto=model.getvalue())
    return len(tok) if mode == "unigram" else tok.id_to_piece(list(range(size)))


def train_gigabpe(mode: str, corpus: str, size: int, threads: int) -> object:
    from gigabpe import train_bpe

    return len(train_bpe([corpus], vocab_size=size, pretokenizer="bytelevel", threads=threads)[0])


def train_gigatoken(mode: str, corpus: str, size: int, threads: int) -> object:
    from gigatoken import train_bpe

    return len(train_bpe(Path(corpus).read_bytes(), size, [])[0])


def train_rustbpe(mode: str, corpus: str, size: int, threads: int) -> object:
    from rustbpe import Tokenizer

    tok = Tokenizer()
    with open(corpus, encoding="utf-8", newline="\n") as lines:
        tok.train_from_iterator(lines, size, pattern=PATTERNS["GPT-2"])
    return tok.vocab_size


def train_ffbpe(mode: str, corpus: str, size: int, threads: int) -> object:
    from ffbpe import train_bpe

    with open(corpus, encoding="utf-8", newline="\n") as lines:
        return len(train_bpe(lines, vocab_size=size).vocab)


TRAIN = {
    "bpecore": train_bpecore,
    "sentencepiece": train_sentencepiece,
    "gigabpe": train_gigabpe,
    "gigatoken": train_gigatoken,
    "rustbpe": train_rustbpe,
    "ffbpe": train_ffbpe,
}
