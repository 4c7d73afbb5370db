"""Run jobs in fresh pinned processes, check their outputs, and compare their times."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import corpora

Task = dict[str, Any]  # "job", "cores", "python" and the arguments of that job in jobs.py
CORES = sorted(os.sched_getaffinity(0))
PATIENCE = 1.5  # a peer is stopped when it has taken this many times as long as the best so far
LONG = 3.0  # a peer that trains for this many seconds is run once
HANG = 900.0


class Failure(Exception):
    """A job crashed, or bpecore's output was wrong."""


@dataclass
class Result:
    """The runs of one task. A `fault` keeps a peer from being the best."""

    runs: list[dict[str, float]] = field(default_factory=list)
    fault: str = ""  # "wrong", "fails" or "stopped"

    def __getitem__(self, figure: str) -> float:
        return median(run[figure] for run in self.runs)

    @property
    def digests(self) -> set[float]:
        return {run["digest"] for run in self.runs}


@dataclass
class Race:
    """One task, done by bpecore and its peers."""

    results: dict[str, Result]

    @property
    def best(self) -> str:
        """The right peer that won the first round."""
        peers = [name for name, r in self.results.items() if name != "bpecore" and not r.fault]
        return min(peers, key=lambda name: self.results[name].runs[0]["seconds"])

    @property
    def ratios(self) -> list[float]:
        """The best peer's time over bpecore's, round by round. A peer may have run only once."""
        rounds = zip(self.results["bpecore"].runs, cycle(self.results[self.best].runs))
        return [theirs["seconds"] / ours["seconds"] for ours, theirs in rounds]

    @property
    def lead(self) -> float:
        return median(self.ratios)


def measure(task: Task, limit: float = 0) -> dict[str, float]:
    """Do a task in a new process. If it is stopped at `limit`, there is no digest."""
    arguments = dict(task)
    cores = CORES[-arguments.pop("cores", 1) :]
    python = arguments.pop("python", sys.executable)
    done = subprocess.run(
        [python, Path(__file__).with_name("jobs.py"), json.dumps(arguments, default=str)],
        env=os.environ | {"BENCH_LIMIT": str(limit)},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
        timeout=HANG,
    )
    if done.returncode not in (0, -signal.SIGALRM):
        raise Failure(f"{task} ended with status {done.returncode}:\n{done.stderr}")
    return json.loads([line for line in done.stdout.splitlines() if line.startswith("{")][-1])


@dataclass
class Bench:
    """What a section needs: the settings, a scratch folder, and the two ways to measure."""

    runs: int
    scale: float  # of every input; below 1 only in a trial
    folder: Path
    races: dict[str, Race] = field(default_factory=dict)  # those of the current section

    @property
    def vocab_size(self) -> int:
        return 32_000 if self.scale == 1 else 6_000

    def corpus(self, name: str, size: float | None = None) -> Path:
        """Return a corpus, cut or repeated to `size` bytes."""
        source = corpora.path(name)
        size = int((size or source.stat().st_size) * self.scale)
        target = self.folder / f"{name}-{size}.txt"
        if size == source.stat().st_size:
            return source
        if not target.exists():
            with corpora.resize(source, size, target).open() as file:
                os.fsync(file)  # or the disk would be busy during the next job
        return target

    def sized(self, name: str, size: float | None = None) -> tuple[str, Path]:
        """Return a corpus with a label that says its size."""
        corpus = self.corpus(name, size)
        return f"{name}, {corpus.stat().st_size / 1e6:.0f} MB", corpus

    def repeat(self, *tasks: Task, runs: int | None = None, agree: bool = False) -> list[Result]:
        """Run bpecore's tasks in turn. Each must repeat its output, and all `agree` if asked."""
        results = [Result() for _ in tasks]
        for _ in range(runs or self.runs):
            for task, result in zip(tasks, results, strict=True):
                result.runs.append(measure(task))
                if len(result.digests | (results[0].digests if agree else set())) > 1:
                    raise Failure(f"{task} gave another output than before")
        return results

    def race(self, title: str, tasks: dict[str, Task], runs: int | None = None) -> Race:
        """Run each library's task once, then bpecore's and the best peer's in turn.

        The first library is the reference for the output.
        """
        race, reference = Race({}), next(iter(tasks))

        def run(name: str) -> None:
            essential = name in (reference, "bpecore")
            on_trial = not essential and name not in race.results
            limit = PATIENCE * race.results[race.best]["seconds"] if on_trial else 0
            result = race.results.setdefault(name, Result())
            try:
                result.runs.append(measure(tasks[name] | {"library": name}, limit))
            except Failure as error:
                if essential:
                    raise
                print(f"  {name} fails: {str(error).splitlines()[-1]}", flush=True)
                result.fault = "fails"
                return
            if "digest" not in result.runs[-1]:
                result.fault = "stopped"
            elif len(result.digests | race.results[reference].digests) > 1:
                if essential:
                    raise Failure(f"{title}: {name}'s output differs from {reference}'s")
                result.fault = "wrong"

        for name in tasks:
            run(name)
        for _ in range((runs or self.runs) - 1):
            if tasks["bpecore"]["job"] != "train" or race.results[race.best]["seconds"] < LONG:
                run(race.best)
            run("bpecore")
        print(f"  {title}: {race.lead:.2f}x {race.best}", flush=True)
        self.races[title] = race
        return race
