"""The papers' experiments, each as one call, and the ledger of what reproduces.

:ref:`running-studies` describes the scales, the data, clusters and the record's format.
"""

from uqlib.studies._catalogue import available, shipped_record
from uqlib.studies._ledger import ledger
from uqlib.studies._records import Record, load_record
from uqlib.studies._runner import run

__all__ = ["Record", "available", "ledger", "load_record", "run", "shipped_record"]
