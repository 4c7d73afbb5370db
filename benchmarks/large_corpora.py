"""Measure the memory and the speed of work on large corpora, and print a Markdown table.

    python benchmarks/large_corpora.py CORPUS.txt MODEL [--quick]

Each figure comes from a fresh process pinned to its cores, so this needs Linux. Times are the
best of three, taken in turn, with the input in the page cache. The large inputs repeat the corpus
in a temporary folder (see TMPDIR), which needs 12 GB, or 1 GB with --quick.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MB = 10**6


def job(kind, model, source, output, cores):
    """Do one piece of work in this process, and print its seconds, peak megabytes and CPU seconds."""
    cores = int(cores)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import bpecore

    if kind in ("batch", "file"):
        tok = bpecore.load(model)
        encode_files = bpecore.encode_files
    if kind == "batch":  # the documents that encode_files sees, or for one file, 4,000 characters
        text = Path(source).read_text("utf-8")
        pages = (text[i : i + 4000] for i in range(0, len(text), 4000))
        documents = list(pages) if tok.mode == "byte" else text.split("\n")
    start, cpu_start = time.perf_counter(), time.process_time()
    if kind == "batch":
        tok.encode_batch(documents, threads=cores)
    elif kind == "file":
        encode_files(tok, source, output, threads=cores)
    elif kind == "count":  # with no merge to learn, training is only counting
        bpecore.train(source, vocab_size=256, mode="byte", threads=cores)
    else:
        bpecore.train(source, vocab_size=32000, mode=kind, threads=cores, hard_vocab_limit=False)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(json.dumps([seconds, int(peak) * 1024 / MB, cpu]))


class Bench:
    def __init__(self, corpus, model, folder):
        self.corpus, self.model, self.folder = corpus, model, folder

    def run(self, kind, source, cores=2):
        output = self.folder / "tokens.bin"
        command = [sys.executable, __file__, "--job", kind, self.model, source, output, str(cores)]
        figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        output.unlink(missing_ok=True)
        return figures

    def rates(self, *jobs):
        """The best MB/s of each job."""
        rounds = [[self.run(*job)[0] for job in jobs] for _ in range(3)]
        size = jobs[0][1].stat().st_size / MB
        return [size / min(times) for times in zip(*rounds, strict=True)]

    def cost(self, kind, source):
        seconds = min(self.run(kind, source, 1)[2] for _ in range(3))
        per_gb = seconds / self.corpus.stat().st_size * 1000 * MB
        return f"{per_gb:.1f} CPU s per GB; an estimated {per_gb / 3.6:.1f} core-hours per TB"

    def repeated(self, size):
        path = self.folder / "repeated.txt"
        with open(path, "wb") as file:
            while file.tell() < size:
                with open(self.corpus, "rb") as source:
                    shutil.copyfileobj(source, file)
            os.fsync(file.fileno())  # or the disk would be busy during the next job
        return path

    def speed(self):
        jobs = [(kind, self.corpus, cores) for cores in (1, 2) for kind in ("file", "batch")]
        rates = self.rates(*jobs)
        for label, file, batch in (("one core", *rates[:2]), ("two cores", *rates[2:])):
            figures = f"{file:.0f} MB/s against {batch:.0f} MB/s: {file / batch:.0%}"
            yield f"To a file against `encode_batch`, {label}", figures, "80% or more"
        large = self.repeated(160 * MB)
        for kind, label, aim in (("file", "Encoding", "1.7x or more"), ("count", "Counting", "")):
            one, two = self.rates((kind, large, 1), (kind, large, 2))
            figures = f"{two:.0f} MB/s against {one:.0f} MB/s: {two / one:.2f}x"
            yield f"{label} {large.stat().st_size / MB:.0f} MB, two cores against one", figures, aim
        yield "Cost of encoding text to a file", self.cost("file", self.corpus), ""
        yield "Cost of counting words", self.cost("count", self.corpus), ""

    def containers(self):
        path = self.folder / "corpus.jsonl.gz"
        with open(self.corpus, encoding="utf-8") as text, gzip.open(path, "wt", 6) as file:
            while page := text.read(4000):
                print(json.dumps({"text": page}), file=file)
        yield "Cost of encoding `.jsonl.gz` to a file", self.cost("file", path), ""

    def memory(self):
        small, large = (self.run("file", self.repeated(size * MB))[1] for size in (500, 5000))
        figures = f"{large:.0f} MB against {small:.0f} MB"
        yield "Peak memory, encoding 5 GB against 500 MB", figures, "under 300 MB, and level"
        tenfold = self.repeated(10 * self.corpus.stat().st_size)
        for mode in ("codepoint", "byte"):
            one, ten = (self.run(mode, source)[1] for source in (self.corpus, tenfold))
            figures = f"{ten:.0f} MB against {one:.0f} MB: {ten / one:.2f}x"
            yield f"Peak memory, {mode} training on ten copies against one", figures, "1.2x or less"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a UTF-8 text file of about 100 MB")
    parser.add_argument("model", type=Path)
    parser.add_argument("--quick", action="store_true", help="measure only plain text's speed")
    args = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs two cores")
    if not args.corpus.is_file() or not args.corpus.stat().st_size:
        parser.error(f"{args.corpus} is missing or empty")
    print("| Measure | Result | Aim |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.corpus, args.model, Path(folder))
        for part in [bench.speed] if args.quick else [bench.speed, bench.containers, bench.memory]:
            for row in part():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    job(*sys.argv[2:]) if sys.argv[1:2] == ["--job"] else main()
