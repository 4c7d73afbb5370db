"""Train a LLaMA-style and a GPT-style tokenizer on Python's help text, and show them at work."""

import os
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from pydoc_data.topics import topics

import bpecore

SAMPLE = "The return statement costs 1234 tokens? 안녕 🦊"
STYLES = {
    "LLaMA-style: code points, with byte fallback": {},
    "GPT-style: bytes, split by GPT-2's pattern": {"mode": "byte", "pattern": "gpt2"},
}
COLOURS = sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if COLOURS else text


def show(label: str, value: str) -> None:
    lines = textwrap.wrap(value, 66, break_on_hyphens=False)
    print(f"  {paint(label.ljust(11), '2')}" + f"\n{'':13}".join(lines))


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")
    texts = list(topics.values())
    size = sum(len(text.encode()) for text in texts)
    print(f"Training on Python's help topics ({size // 1000} KB), then encoding:\n\n  {SAMPLE}")
    for title, options in STYLES.items():
        print(f"\n{paint(title, '1')}")
        steps, start = [], time.perf_counter()
        trained = bpecore.train(texts=texts, vocab_size=2000, on_merge=steps.append, **options)
        show("trained", f"{trained.vocab_size:,} tokens in {time.perf_counter() - start:.2f} s")
        show("merges", " ".join(s.token for s in steps[:10]) + " ... " + steps[-1].token)
        with tempfile.TemporaryDirectory() as folder:
            trained.save(path := Path(folder, "demo.model"))
            tok = bpecore.load(path)
        show("saved", f"{len(tok.to_bytes()) // 1000} KB, and loaded again")
        show(
            "packs", f"{size / len(tok.encode_batch(texts).ids):.2f} bytes of its corpus per token"
        )
        ids = tok.encode(SAMPLE)
        show("tokens", " ".join(map(tok.id_to_token, ids)))
        show("ids", " ".join(map(str, ids)))
        show("decoded", decoded := tok.decode(ids))
        if decoded != SAMPLE:
            sys.exit("The round trip changed the text.")
        show("round trip", paint("exact", "32"))


if __name__ == "__main__":
    main()
