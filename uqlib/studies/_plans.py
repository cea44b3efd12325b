"""One member's whole training, as a value that can be hashed and sent to a worker."""

import hashlib
import json
import os
import tempfile
import threading
import time
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

import uqlib
from uqlib import methods
from uqlib.studies._datasets import Photographs, Rows
from uqlib.studies._networks import MixedPrecision, Network
from uqlib.studies._provenance import hardware, software

# Training draws from the process's global generators, so a worker's threads must take turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Plan:
    """Adam on cross-entropy, or on the variational bound if the network has a rank."""

    train: Rows | Photographs
    network: Network
    seed: int
    epochs: int
    batch_size: int = 128
    rate: float = 1e-3
    linear_decay: bool = False
    warmup_epochs: float = 0.0

    def key(self, fingerprint: str) -> str:
        """Equal for equal training, in any study. Defaults are left out, so never change one."""
        text = json.dumps([_without_defaults(self), fingerprint], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:32]


class Trained(NamedTuple):
    """A member as the bytes of its file, and notes on what trained it."""

    file: bytes
    notes: dict[str, Any]


class Conditions(NamedTuple):
    """What a worker must share with the client for their results to be the same."""

    version: str
    threads: int
    device: str | None
    progress: bool
    remote: bool = False


def train(plan: Plan, fingerprint: str, conditions: Conditions) -> Trained:
    if conditions.version != uqlib.__version__:
        raise ValueError(
            f"A worker has uqlib {uqlib.__version__}, but the study was started with "
            f"{conditions.version}. Install the same version everywhere."
        )
    if plan.train.fingerprint() != fingerprint:
        raise ValueError(f"A worker's copy of {plan.train} differs. Check its UQLIB_DATA.")
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
        threads = conditions.threads
        if conditions.remote and hasattr(os, "sched_getaffinity"):
            threads = min(threads, len(os.sched_getaffinity(0)))
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        device = torch.device(conditions.device or methods.best_device())
        mixed = uses_mixed_precision(device)
        start, versions = time.perf_counter(), software()
        model = _fit(plan, device, mixed=mixed, progress=conditions.progress)
        notes = {
            "seconds": time.perf_counter() - start,
            "hardware": hardware(device, mixed=mixed),
            "software": versions,
        }
        methods.Ensemble([model]).save(path := Path(folder, "member"))
        return Trained(path.read_bytes(), notes)


def uses_mixed_precision(device: torch.device) -> bool:
    """Older GPUs only emulate bfloat16, and are faster without it."""
    on_gpu = device.type == "cuda" and torch.cuda.is_available()
    return on_gpu and torch.cuda.get_device_capability(device) >= (8, 0)


def _fit(plan: Plan, device: torch.device, *, mixed: bool, progress: bool) -> nn.Module:
    fit: Any = methods.fit_model
    if plan.network.rank is not None:
        fit = partial(methods.fit_variational, warmup_epochs=plan.warmup_epochs)
    model: nn.Module = fit(
        (lambda: MixedPrecision(plan.network.build())) if mixed else plan.network.build,
        plan.train.load(),
        epochs=plan.epochs,
        batch_size=plan.batch_size,
        seed=plan.seed,
        optimizer=partial(torch.optim.Adam, lr=plan.rate, fused=device.type != "mps" or None),
        schedule=(lambda done: 1 - done) if plan.linear_decay else None,
        device=device,
        progress=progress,
    )
    return model.model if isinstance(model, MixedPrecision) else model


def _without_defaults(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    given = ((field, getattr(value, field.name)) for field in fields(value))
    return {
        f.name: _without_defaults(v) for f, v in given if f.default is MISSING or v != f.default
    }
