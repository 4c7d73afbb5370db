"""Draw the headline chart from the saved results.

The chart has a background of its own, so it can be read on a page of any colour.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import Race
from page import number, span

Races = dict[str, Any]  # one section's, as `data` gives them

WIDTH, MARGIN = 880, 28
STYLE = """
svg { --card: #ffffff; --rule: #d8dee4; --ink: #1f2328; --soft: #59636e;
      --ours: #0969da; --peer: #afb8c1; --behind: #cf222e }
@media (prefers-color-scheme: dark) {
  svg { --card: #0d1117; --rule: #30363d; --ink: #f0f6fc; --soft: #9198a1;
        --ours: #4493f8; --peer: #545d68; --behind: #f85149 }
}
text { font: 13px -apple-system, "Segoe UI", "Noto Sans", Helvetica, Arial, sans-serif;
       fill: var(--ink) }
line { stroke: var(--rule) }
circle { fill-opacity: .7 }
.card { fill: var(--card); stroke: var(--rule) }
.title { font-size: 17px; font-weight: 600 }
.bold { font-weight: 600 }
.soft { fill: var(--soft) }
.end { text-anchor: end }
.middle { text-anchor: middle }
.ours { fill: var(--ours) }
.peer { fill: var(--peer) }
.behind { fill: var(--behind) }
.level { stroke: var(--soft) }
"""
# The lower panel's lines: a label, a section, and how the titles of its races begin.
JOBS = [
    ("Encode, english", "encode", ""),
    ("Encode, other text", "texts", ""),
    ("Encode, two cores", "threads", ""),
    ("Encode, a gigabyte", "long", ""),
    ("Encode, a second pass", "warm", ""),
    ("Unigram and WordPiece", "algorithms", ""),
    ("One short call", "call", ""),
    ("Decode", "decode", ""),
    ("Start", "start", ""),
    ("Open a tokenizer.json", "open", ""),
    ("File to token file", "file", ""),
    ("Train, codepoint", "train", "codepoint"),
    ("Train, byte", "train", "byte"),
    ("Train, Unigram", "train", "unigram"),
]
BARS_OF_A_MODEL = 44  # their height


def data(races: dict[str, Race]) -> Races:
    """Return what the chart needs of a section, so that one can be measured without the others."""
    return {
        title: {
            "best": race.best,
            "lead": round(race.lead, 3),
            "seconds": {
                name: float(f"{result['seconds']:.6g}")
                for name, result in race.results.items()
                if not result.fault
            },
        }
        for title, race in races.items()
    }


def read(results: Path) -> dict[str, Races]:
    return {path.stem: json.loads(path.read_bytes()) for path in results.glob("*.json")}


def leads_by_job(sections: dict[str, Races]) -> dict[str, list[float]]:
    leads = {
        label: [race["lead"] for title, race in sections[name].items() if title.startswith(prefix)]
        for label, name, prefix in JOBS
        if name in sections
    }
    return {label: some for label, some in leads.items() if some}  # a job may not have run yet


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{style}">{content}</text>'


def heading(y: int, title: str, note: str) -> Iterator[str]:
    yield text(MARGIN, y, title, "title")
    yield text(WIDTH - MARGIN, y, note, "soft end")


def bars(races: Races, top: int) -> Iterator[str]:
    """For each model, the rates of bpecore and of the best peer."""
    yield from heading(top, "Encoding English", "MB/s on one core, from cold caches")
    fastest = max(1 / s for race in races.values() for s in race["seconds"].values())
    for row, (model, race) in enumerate(races.items()):
        y = top + 22 + BARS_OF_A_MODEL * row
        yield text(MARGIN, y + 12, model, "bold")
        for name in ("bpecore", race["best"]):
            rate, ours = 1 / race["seconds"][name], name == "bpecore"
            length, style = 570 * rate / fastest, "bold" if ours else "soft"
            yield text(200, y + 12, name, f"{style} end")
            yield (
                f'<rect x="210" y="{y}" width="{length:.1f}" height="15" rx="2" '
                f'class="{"ours" if ours else "peer"}"/>'
            )
            yield text(217 + length, y + 12, number(rate), style)
            y += 18


def dots(sections: dict[str, Races], top: int) -> Iterator[str]:
    """Every race's lead, on a logarithmic scale."""
    yield from heading(top, "Lead over the fastest exact peer", "a dot for each row of the tables")
    leads = leads_by_job(sections)
    powers = [math.log2(lead) for some in leads.values() for lead in some]
    low, high = math.floor(min(0, *powers)), math.ceil(max(1, *powers))

    def place(lead: float) -> float:
        return 210 + 520 * (math.log2(lead) - low) / (high - low)

    bottom = top + 20 + 26 * len(leads)
    for tick in (2.0**power for power in range(low, high + 1)):
        x, style = place(tick), "level" if tick == 1 else ""
        yield f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{top + 18}" y2="{bottom}" class="{style}"/>'
        yield text(x, bottom + 17, f"{tick:g}×", "soft middle")
    for row, (label, some) in enumerate(leads.items()):
        y = top + 32 + 26 * row
        yield text(MARGIN, y + 4, label)
        for lead in some:
            style = "ours" if lead >= 1 else "behind"
            yield f'<circle cx="{place(lead):.1f}" cy="{y}" r="5.5" class="{style}"/>'
        yield text(WIDTH - MARGIN, y + 4, f"{span(some)}×", "bold end")


def draw(sections: dict[str, Races]) -> str:
    """Return the chart. It needs the section "encode"."""
    middle = 86 + BARS_OF_A_MODEL * len(sections["encode"])
    height = middle + 56 + 26 * len(leads_by_job(sections))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
            f'width="{WIDTH}" height="{height}" role="img">',
            "<title>The speed of bpecore against its peers</title>",
            f"<style>{STYLE}</style>",
            f'<rect x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="8" class="card"/>',
            *bars(sections["encode"], 38),
            *dots(sections, middle),
            "</svg>\n",
        ]
    )
