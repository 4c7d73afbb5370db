"""Write the README's headline figures from the saved results."""

from statistics import geometric_mean

import chart
import page

JOBS = {  # a line of the chart, and how the README says it
    "Encode, english": "Encoding 40 MB of English, from a cold start",
    "Encode, a gigabyte": "Encoding a gigabyte of source code",
    "Encode, a second pass": "Encoding with warm caches, as late in a long run",
    "One short call": "One short call",
    "Decode": "Decoding",
    "Train, codepoint": "LLaMA-style training",
    "Train, byte": "Byte-level training",
}


def write(sections: dict[str, chart.Races]) -> str:
    leads = chart.leads_by_job(sections)
    rows = [
        [words, f"{page.number(geometric_mean(leads[job]))}x"]
        for job, words in JOBS.items()
        if job in leads
    ]
    table = page.table(["Job", "Speed against the fastest other exact library"], rows)
    everything = [lead for some in leads.values() for lead in some]
    lost = sum(lead < 1 for lead in everything)
    won = f"{len(everything) - lost} of the" if lost else "all"
    return (
        f"{table}\n\nEach figure is a geometric mean over several models or corpora. bpecore is "
        f"the fastest library in\n{won} {len(everything)} benchmarks of the chart."
    )
