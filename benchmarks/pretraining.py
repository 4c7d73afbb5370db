"""Training as a pretraining team does it: large vocabularies on a mix, and a second stage."""

from pathlib import Path

import corpora
import page
import peers
from bench import Bench

import bpecore

PEERS = {"codepoint": "sentencepiece", "byte": "gigabpe"}
HELD_OUT_RUN, HELD_OUT_EVERY = 1000, 20  # lines, and such runs


def large_vocabularies(bench: Bench) -> str:
    corpus = bench.folder / "together.txt"
    corpus.write_bytes(b"".join(bench.corpus(name).read_bytes() for name in corpora.NAMES))
    size = 8 * bench.vocab_size
    for mode, peer in PEERS.items():
        bench.race(f"{mode.title()} mode", peers.training(mode, corpus, size, [peer]), runs=1)
    corner = f"{size:,} tokens from {corpus.stat().st_size / 1e6:.0f} MB"
    corpus.unlink()
    return page.race_table(corner, bench.races, peers.training_cost)


def hold_out(source: Path, rest: Path) -> list[bytes]:
    """Return runs of lines from all over `source`, and write its other lines to `rest`."""
    unseen = []
    with source.open("rb") as lines, rest.open("wb") as file:
        for number, line in enumerate(lines):
            if number // HELD_OUT_RUN % HELD_OUT_EVERY == 0:
                unseen.append(line.removesuffix(b"\n"))
            else:
                file.write(line)
    return unseen


def second_stage(bench: Bench) -> str:
    corpus, size = bench.folder / "seen.txt", bench.vocab_size
    unseen = hold_out(bench.corpus("english"), corpus)
    first_size = size * 3 // 4
    first, plain, wide = (bench.folder / f"{name}.model" for name in ("first", "plain", "wide"))
    stages = {
        f"First stage, {first_size:,} tokens": (first, {"vocab_size": first_size}),
        f"One stage, {size:,} tokens": (plain, {"vocab_size": size}),
        f"Second stage, to {size:,} tokens": (
            wide,
            {"vocab_size": size, "base": first, "pattern": None},
        ),
    }
    rows, ratios = [], {}
    for label, (path, options) in stages.items():
        task = {"job": "stage", "corpus": corpus, "output": path, "cores": 2}
        (result,) = bench.repeat(task | options, runs=1)
        ratios[path] = sum(map(len, unseen)) / len(bpecore.load(path).encode_batch(unseen).ids)
        peak = page.number(result["peak"])
        rows.append([label, page.seconds(result), peak, f"{ratios[path]:.2f}"])
    rows[-1][-1] += f", {ratios[wide] / ratios[plain] - 1:+.0%} over one stage"
    corner = f"english, {corpus.stat().st_size / 1e6:.0f} MB"
    return page.table([corner, "Seconds", "Peak memory, MB", "Bytes per token, unseen"], rows)


def pretraining(bench: Bench) -> str:
    return f"{large_vocabularies(bench)}\n\n{second_stage(bench)}"
