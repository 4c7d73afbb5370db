"""The drop-in's `encode` against sentencepiece's, with a default (nmt_nfkc) BPE model."""

import page
from bench import Bench

from bpecore.sentencepiece import SentencePieceTrainer

WAYS = {
    "Documents, 1,000 a call": {"unit": "documents", "batched": True},
    "Lines, 1,000 a call": {"unit": "lines", "batched": True},
    "Lines, one a call": {"unit": "lines", "batched": False},
}


def dropin(bench: Bench) -> str:
    corpus, prefix = bench.corpus("english"), bench.folder / "nmt_nfkc"
    SentencePieceTrainer.train(
        input=corpus, model_prefix=prefix, model_type="bpe", vocab_size=bench.vocab_size
    )
    task = {"job": "dropin", "path": prefix.with_suffix(".model"), "corpus": corpus}
    for label, way in WAYS.items():
        bench.race(label, dict.fromkeys(("sentencepiece", "bpecore"), task | way))
    return page.race_table("MB/s", bench.races, page.rate)
