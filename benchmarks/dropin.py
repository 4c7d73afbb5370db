"""Each drop-in's `encode` against that of the library which it replaces."""

import sys
from pathlib import Path

import models
import page
from bench import Bench
from encoders import PATTERNS

from bpecore.sentencepiece import SentencePieceTrainer

WAYS = {
    "Documents, 1,000 a call": {"unit": "documents", "batched": True},
    "Lines, 1,000 a call": {"unit": "lines", "batched": True},
    "Lines, one a call": {"unit": "lines", "batched": False},
}
USES = {"Documents, 1,000 a call": "batch", "Lines, one a call": "call", "`datasets.map`": "map"}
# transformers needs an older `tokenizers` than the peers, so `make bench` sets it up apart.
TRANSFORMERS_PYTHON = Path(sys.prefix, "transformers", "bin", "python")


def dropin(bench: Bench) -> str:
    corpus, prefix = bench.corpus("english", 2e7), bench.folder / "nmt_nfkc"
    SentencePieceTrainer.train(
        input=corpus, model_prefix=prefix, model_type="bpe", vocab_size=bench.vocab_size
    )
    task = {"job": "dropin", "path": prefix.with_suffix(".model"), "corpus": corpus}
    for label, way in WAYS.items():
        bench.race(label, dict.fromkeys(("sentencepiece", "bpecore"), task | way))
    return page.race_table("MB/s", bench.races, page.rate)


def tiktoken(bench: Bench) -> str:
    corpus = bench.corpus("english", 8e6)
    task = {"job": "tiktoken_dropin", "path": models.path("o200k"), "pattern": PATTERNS["o200k"]}
    for size in (12, 100):
        tasks = dict.fromkeys(("tiktoken", "bpecore"), task | {"corpus": corpus, "size": size})
        bench.race(f"Up to {size} characters", tasks)
    return page.race_table("µs a call", bench.races, page.microseconds)


def transformers(bench: Bench) -> str:
    task = {"job": "in_transformers", "python": TRANSFORMERS_PYTHON}
    task |= {"folder": models.path("Qwen3").parent, "corpus": bench.corpus("english", 8e6)}
    for label, use in USES.items():
        bench.race(label, dict.fromkeys(("AutoTokenizer", "bpecore"), task | {"use": use}))
    against_the_original = page.race_table("MB/s", bench.races, page.rate)
    label, adapters = next(iter(USES)), ("bpecore", "gigatoken", "fastokens")
    race = bench.race(label, dict.fromkeys(("AutoTokenizer", *adapters), task | {"use": "batch"}))
    return f"{against_the_original}\n\n{page.race_table('MB/s', {label: race}, page.rate)}"
