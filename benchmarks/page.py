"""Write figures and tables, and put them between their markers in a page."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import Failure, Race, Result

Unit = Callable[[Result], str]


def number(value: float) -> str:
    """Two significant digits, which is as many as repeat from run to run."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.{max(0, 1 - math.floor(math.log10(rounded)))}f}"


def span(values: Sequence[float], between: str = "–") -> str:
    return between.join(dict.fromkeys([number(min(values)), number(max(values))]))


def rate(result: Result) -> str:
    return number(1 / result["seconds"])


def seconds(result: Result) -> str:
    return number(result["seconds"])


def milliseconds(result: Result) -> str:
    return number(result["seconds"] * 1e3)


def microseconds(result: Result) -> str:
    return number(result["seconds"] * 1e6)


def lead(ratio: float) -> str:
    return f"**{number(ratio)}x**" if ratio >= 1 else f"**{ratio:.2f}x, behind**"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def race_table(corner: str, races: dict[str, Race], unit: Unit) -> str:
    """A row for each race and a column for each library, with the best peer in italics."""
    names = dict.fromkeys(name for race in races.values() for name in race.results)
    peers = sorted(name for name in names if name != "bpecore")

    def cell(race: Race, name: str) -> str:
        if name not in race.results:
            return ""
        result = race.results[name]
        if result.fault == "stopped":
            return f"{'&lt;' if unit is rate else '&gt;'}&nbsp;{unit(result)}"
        if result.fault:
            return result.fault
        return f"*{unit(result)}*" if name == race.best else unit(result)

    rows = [
        [label, lead(race.lead), span(race.ratios)]
        + [cell(race, name) for name in ("bpecore", *peers)]
        for label, race in races.items()
    ]
    return table([corner, "Lead", "Rounds", "bpecore", *peers], rows)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.partial")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def rewrite(page: Path, part: str, text: str) -> None:
    opening, closing = f"<!-- {part} -->", f"<!-- /{part} -->"
    pattern = re.compile(f"{opening}.*?{closing}", re.DOTALL)
    new, found = pattern.subn(lambda _: f"{opening}\n{text}\n{closing}", page.read_text("utf-8"))
    if found != 1:
        raise Failure(f"{page} needs one pair of the markers {opening} and {closing}")
    write(page, new)
