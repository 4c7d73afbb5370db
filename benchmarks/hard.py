"""Inputs that are one huge word, or that no cache helps: their cost has to stay linear."""

import base64
import random
from collections.abc import Callable

import models
import page
from bench import Bench

import bpecore

SECONDS, PEAK_MB, GROWTH = 2, 300, 15
HAN = [chr(code) for code in range(0x4E00, 0xA000)]

INPUTS: dict[str, Callable[[random.Random, int], str]] = {
    "one letter": lambda rng, size: "a" * size,
    "spaces": lambda rng, size: " " * size,
    "newlines": lambda rng, size: "\n" * size,
    "digits": lambda rng, size: "".join(rng.choices("0123456789", k=size)),
    "base64": lambda rng, size: base64.b64encode(rng.randbytes(size * 3 // 4)).decode(),
    "CJK": lambda rng, size: "".join(rng.choices(HAN, k=size // 3)),
}


def hard(bench: Bench) -> str:
    paths = {model: bench.folder / f"{model}.model" for model in ("Llama 2", "GPT-2", "o200k")}
    for model, path in paths.items():
        bpecore.load(models.path(model)).save(path)
    texts, rows = {size: bench.folder / f"hard-{size}.txt" for size in (10**6, 10**7)}, []
    for name, make in INPUTS.items():
        for size, text in texts.items():
            text.write_text(make(random.Random(0), int(size * bench.scale)), "utf-8")
        for model, path in paths.items():
            tasks = ({"job": "one_text", "path": path, "corpus": text} for text in texts.values())
            small, large = bench.repeat(*tasks)
            growth = large["seconds"] / small["seconds"]
            rows.append(
                [
                    f"{name}, {model}",
                    page.milliseconds(small),
                    page.verdict(page.milliseconds(large), large["seconds"] < SECONDS),
                    page.verdict(f"{growth:.1f}x", growth <= GROWTH),
                    page.verdict(f"{large['peak']:.0f}", large["peak"] < PEAK_MB),
                ]
            )
    return page.table(["Input", "1 MB, ms", "10 MB, ms", "Growth", "Peak at 10 MB, MB"], rows)
