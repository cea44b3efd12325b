"""The ledger's tables, from the records that ship with the package."""

import math
from typing import Any

from uqlib import studies
from uqlib.studies._catalogue import find_study


def ledger_markdown() -> str:
    return "".join(_section(name, title) for name, title in studies.available().items())


def _section(name: str, title: str) -> str:
    record = studies.shipped_record(name)
    rows = "\n".join(map(_row, studies.ledger(record).to_dict("records")))
    minutes = sum(record.seconds.values()) / 60
    seeds, hardware = len(record.results), "; ".join(record.hardware)
    return f"""
(ledger-{name})=
## {title}

{find_study(name).differences}

| Claim | Published | Holds if | Ours (95% interval) | Verdict |
|---|---|---|---|---|
{rows}

From {seeds} seeds, in {minutes:.0f} minutes ({hardware}). To rerun it
at the paper's scale, on a GPU if there is one:

```bash
uqlib study run {name} --scale paper
```
"""


def _row(row: dict[str, Any]) -> str:
    ours = (
        "" if math.isnan(row["ours"]) else "{ours:z.3f} ({low:z.3f} to {high:z.3f})".format(**row)
    )
    cells = [row["claim"], row["published"], row["holds if"], ours, row["verdict"]]
    return "| " + " | ".join(cell.replace("C_k", "$C_k$") for cell in cells) + " |"
