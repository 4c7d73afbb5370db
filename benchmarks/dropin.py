"""Time the drop-in's `encode` against sentencepiece's, with a default (nmt_nfkc) BPE model.

    python benchmarks/dropin.py english.txt

Both run on one thread with a newly loaded model, take `str` and give lists of ids, which must be
equal. Each figure is the median of three runs.
"""

import argparse
import io
import statistics
import sys
import time
from pathlib import Path

import sentencepiece

from bpecore import sentencepiece as dropin

BATCH = 1000


def in_batches(processor, texts):
    for at in range(0, len(texts), BATCH):
        yield processor.encode(texts[at : at + BATCH], num_threads=1)


def one_by_one(processor, texts):
    for at in range(0, len(texts), BATCH):
        yield [processor.encode(text) for text in texts[at : at + BATCH]]


def measure(library, model, job, texts):
    """Return the processor time that the job takes, and a hash of its ids."""
    batches = job(library.SentencePieceProcessor(model_proto=model), texts)
    seconds = digest = 0
    while True:
        start = time.process_time()
        batch = next(batches, None)
        seconds += time.process_time() - start
        if batch is None:
            return seconds, digest
        digest = hash((digest, *map(tuple, batch)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--vocab-size", type=int, default=32000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    writer = io.BytesIO()
    dropin.SentencePieceTrainer.train(
        input=args.corpus, model_writer=writer, model_type="bpe", vocab_size=args.vocab_size
    )
    text = args.corpus.read_text(encoding="utf-8")
    documents = [text[at : at + 4000] for at in range(0, len(text), 4000)]
    lines = [line for line in text.split("\n") if line]
    print(f"{'MB/s':32}{'bpecore':>9}{'sentencepiece':>15}{'ratio':>8}")
    for name, job, texts in [
        ("4,000-character texts, batched", in_batches, documents),
        ("lines, batched", in_batches, lines),
        ("lines, a call each", one_by_one, lines),
    ]:
        runs = [
            measure(library, writer.getvalue(), job, texts)
            for _ in range(args.runs)
            for library in (dropin, sentencepiece)
        ]
        if len({digest for _, digest in runs}) > 1:
            sys.exit(f"{name}: the ids differ")
        size = sum(len(text.encode()) for text in texts) / 1e6
        ours, theirs = (size / statistics.median(s for s, _ in runs[n::2]) for n in (0, 1))
        print(f"{name:32}{ours:9.1f}{theirs:15.1f}{ours / theirs:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
