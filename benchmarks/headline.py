"""Write the README's headline figures from the saved results."""

import textwrap
from statistics import geometric_mean

import chart
import page

JOBS = {  # a line of the chart, and how the README says it
    "Encode, english": "encodes English",
    "One short call": "answers a short call",
    "Decode": "decodes",
    "Open a tokenizer.json": "opens a tokenizer.json",
    "Train, codepoint": "trains LLaMA-style models",
    "Train, byte": "trains byte-level models",
}


def write(sections: dict[str, chart.Races]) -> str:
    leads = chart.leads_by_job(sections)
    means = [
        f"{words} {page.number(geometric_mean(leads[job]))}x"
        for job, words in JOBS.items()
        if job in leads
    ]
    everything = [lead for some in leads.values() for lead in some]
    behind = sum(lead < 1 for lead in everything)
    return textwrap.fill(
        "Against the fastest peer that gives the right result, as a geometric mean of each job's "
        f"rows, bpecore {', '.join(means)} as fast. It is behind in {behind or 'none'} of the "
        f"chart's {len(everything)} rows.",
        width=100,
    )
