"""Measure bpecore against its peers, and rewrite docs/benchmarks.md, its chart and the README.

`make bench` sets up the environment and runs this.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import apps
import chart
import corpora
import dropin
import files
import hard
import headline
import javascript
import machine
import models
import page
import peers
import pretraining
from bench import CORES, Bench, Failure

ROOT = Path(__file__).resolve().parent.parent
README, PAGE = "README.md", "docs/benchmarks.md"
CHART, RESULTS = "docs/images/speed.svg", "benchmarks/results"
SECTIONS = {
    "encode": peers.encode,
    "texts": peers.texts,
    "threads": peers.threads,
    "long": peers.long_runs,
    "warm": peers.warm,
    "algorithms": peers.algorithms,
    "call": peers.call,
    "decode": peers.decode,
    "apps": apps.apps,
    "chunks": apps.chunks,
    "start": peers.start,
    "open": peers.open_json,
    "file": files.file,
    "train": peers.train,
    "large": files.large,
    "hard": hard.hard,
    "dropin": dropin.dropin,
    "tiktoken": dropin.tiktoken,
    "transformers": dropin.transformers,
    "javascript": javascript.javascript,
    "pretraining": pretraining.pretraining,
}


def publish(name: str, bench: Bench, output: Path) -> None:
    """Measure a section, then rewrite its part of the page, the chart and the headline."""
    print(f"{name}:", flush=True)
    start = time.perf_counter()
    bench.races.clear()
    tables = SECTIONS[name](bench)
    page.rewrite(output / PAGE, name, tables)
    page.rewrite(output / PAGE, "machine", machine.describe(bench.runs))
    if any(name == section for _, section, _ in chart.JOBS):
        page.write(output / RESULTS / f"{name}.json", json.dumps(chart.data(bench.races), indent=1))
        sections = chart.read(output / RESULTS)
        if "encode" in sections:
            page.write(output / CHART, chart.draw(sections))
            page.rewrite(output / README, "headline", headline.write(sections))
    print(f"\n{tables}\n\n{name} took {time.perf_counter() - start:.0f} s\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--runs", type=int, default=3, help="how many rounds a median is taken of")
    parser.add_argument(
        "--trial", type=float, metavar="SCALE", help="scale the inputs, and write to build/bench"
    )
    parser.add_argument("--setup", action="store_true", help="only get the corpora and the models")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}: choose from {', '.join(SECTIONS)}")
    if args.runs < 1:
        parser.error("--runs must be 1 or more")
    if args.trial is not None and not 0.05 <= args.trial <= 1:
        parser.error("--trial must be from 0.05 to 1")
    if len(CORES) < 2 and not (args.trial or args.setup):
        parser.error("the figures need two cores: on one, use --trial")
    corpora.fetch()
    models.fetch()
    if args.setup:
        return
    (ROOT / "build").mkdir(exist_ok=True)
    output = ROOT / "build" / "bench" if args.trial else ROOT
    if args.trial:
        (output / PAGE).parent.mkdir(parents=True, exist_ok=True)
        for name in (README, PAGE):
            shutil.copyfile(ROOT / name, output / name)
    start, failed = time.perf_counter(), []
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as folder:
        bench = Bench(args.runs, args.trial or 1, Path(folder))
        for name in args.sections or SECTIONS:
            try:
                publish(name, bench, output)
            except (Failure, subprocess.SubprocessError, OSError) as error:
                print(f"bench: {name}: {error}", file=sys.stderr, flush=True)
                failed.append(name)
    print(f"wrote {output / PAGE} in {time.perf_counter() - start:.0f} s")
    if failed:
        raise Failure(f'these sections keep their old figures: SECTIONS="{" ".join(failed)}"')


if __name__ == "__main__":
    try:
        main()
    except (Failure, subprocess.SubprocessError, OSError) as error:
        sys.exit(f"bench: {error}")
