"""Write the README's headline figures from the saved results."""

import textwrap
from statistics import geometric_mean

import chart
import page

JOBS = {  # a line of the chart, and how the README says it
    "Encode, english": "encoding English",
    "One short call": "a short call",
    "Decode": "decoding",
    "Open a tokenizer.json": "opening a tokenizer.json",
    "Train, codepoint": "LLaMA-style training",
    "Train, byte": "byte-level training",
}


def write(sections: dict[str, chart.Races]) -> str:
    leads = chart.leads_by_job(sections)
    means = [
        f"{page.number(geometric_mean(leads[job]))}x for {words}"
        for job, words in JOBS.items()
        if job in leads
    ]
    everything = [lead for some in leads.values() for lead in some]
    behind = sum(lead < 1 for lead in everything)
    return textwrap.fill(
        f"Against the fastest peer that gives the right result, bpecore's speed is "
        f"{', '.join(means)}. Each is a geometric mean over a job's rows. It is behind in "
        f"{behind or 'none'} of the chart's {len(everything)} rows.",
        break_on_hyphens=False,
        width=100,
    )
