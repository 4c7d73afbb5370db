"""The JavaScript package against npm's tokenizers, in Node, with o200k."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median

import machine
import models
import page
from bench import CORES, HANG, Bench, Failure, Result

import bpecore

HERE = Path(__file__).resolve().parent
OURS = {"bpecore": "plain.model", "bpecore, compact": "compact.model"}
PEERS = ("gpt-tokenizer", "js-tiktoken", "tiktoken")
SIZES = {"250 KB": 250_000, "1 MB": 1_000_000}
STEPS = {"first": "First encode", "again": "The same again"}


def install(folder: Path) -> None:
    """Make a project that has the packed package and the peers."""
    shutil.copytree(HERE / "js", folder)
    subprocess.check_call(["make", "--silent", "js", f"OUT={folder}"], cwd=HERE.parent)
    (tarball,) = folder.glob("bpecore-*.tgz")
    subprocess.check_call(["npm", "install", "--silent", "--no-audit", tarball], cwd=folder)


def measure(folder: Path, library: str, text: Path) -> dict[str, float]:
    arguments = ["bpecore", text, OURS[library]] if library in OURS else [library, text]
    printed = subprocess.check_output(
        ["node", "job.js", *arguments],
        cwd=folder,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES[-1:]),
        timeout=HANG,
    )
    return json.loads(printed)


def take_turns(folder: Path, text: Path, runs: int) -> dict[str, Result]:
    results = {library: Result() for library in (*OURS, *PEERS)}
    for _ in range(runs):
        for library, result in results.items():
            result.runs.append(measure(folder, library, text))
            if result.digests != results["bpecore"].digests:
                raise Failure(f"{library} and bpecore give different ids for {text}")
    return results


def row(label: str, results: dict[str, Result], step: str) -> list[str]:
    """The lead is the least that either form of the model has over any peer."""

    def lead(own: str, peer: str) -> float:
        rounds = zip(results[own].runs, results[peer].runs, strict=True)
        return median(theirs[step] / ours[step] for ours, theirs in rounds)

    least = min(lead(own, peer) for own in OURS for peer in PEERS)
    times = (page.number(result[step] * 1e3) for result in results.values())
    return [label, page.lead(least), *times]


def versions(folder: Path) -> str:
    found = ["Node " + machine.first_line("node --version").removeprefix("v")]
    for peer in PEERS:
        manifest = json.loads((folder / "node_modules" / peer / "package.json").read_bytes())
        found.append(f"{peer} {manifest['version']}")
    return ", ".join(found)


def javascript(bench: Bench) -> str:
    folder = bench.folder / "js"
    install(folder)
    tok = bpecore.load(models.path("o200k"))
    tok.save(folder / "plain.model")
    tok.save(folder / "compact.model", compact=True)
    rows = []
    for name, size in SIZES.items():
        results = take_turns(folder, bench.corpus("english", size), bench.runs)
        if not rows:
            rows.append(row("Import and load", results, "load"))
        rows += [row(f"{label}, {name}", results, step) for step, label in STEPS.items()]
    return f"{page.table(['ms', 'Lead', *OURS, *PEERS], rows)}\n\n{versions(folder)}."
