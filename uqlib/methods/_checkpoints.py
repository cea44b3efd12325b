"""A folder with one file for each finished member, from which a killed run resumes."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.dropout import _DropoutNd

from uqlib._inputs import as_labels
from uqlib.methods._prediction import predict_logits
from uqlib.methods._randomness import seeded
from uqlib.methods._storage import FilePath, digest, read_members, restore, write_members
from uqlib.methods._training import Member, Recipe, example_losses

PROBE_ROWS = 8
DATASET_ROWS = 64
# Options that choose a kernel, and so change nothing but rounding.
_KERNEL_OPTIONS = {"params", "param_names", "foreach", "fused", "capturable", "differentiable"}


class Checkpoints:
    """Each file records how its member was trained, so that another run can't take it over.

    Code can't be compared, so the model, the loss and the schedule are recorded by their values at
    a few fixed points. Checkpoints of earlier releases stop matching if those points change.
    """

    def __init__(self, folder: FilePath, members: Sequence[Member], link: str) -> None:
        self._folder, self._link = Path(folder), link
        if self._folder.exists() and not self._folder.is_dir():
            raise NotADirectoryError(f"checkpoint must be a folder, but {folder} is a file.")
        self._folder.mkdir(parents=True, exist_ok=True)
        recipe = members[0].recipe
        with seeded(0, recipe.device):
            shared = _shared_settings(recipe)
            self._settings = {m.index: shared | _own_settings(m) for m in members}

    def resume(self, member: Member) -> bool:
        """Load the member if it is finished, and say whether it was."""
        path = self._path(member)
        if not path.exists():
            return False
        try:
            header, (state, *_) = read_members(path)
        except ValueError as error:
            raise ValueError(f"{error} Delete it to train that member again.") from error
        stored, now = header.get("training", {}), self._settings[member.index]
        changed = [name for name in now if not _agree(stored.get(name), now[name])]
        if changed:
            raise ValueError(
                f"{path} comes from a run that differs in its {' and '.join(changed)}. "
                "Give each run its own checkpoint folder, or delete this one to start again."
            )
        restore(member.model, state, str(path))
        member.finish()
        return True

    def store(self, member: Member) -> None:
        settings = self._settings[member.index]
        write_members(self._path(member), [member.model], link=self._link, training=settings)

    def _path(self, member: Member) -> Path:
        return self._folder / f"member-{member.index:04d}.safetensors"


def _shared_settings(recipe: Recipe) -> dict[str, Any]:
    examples, schedule = recipe.examples, recipe.schedule or (lambda done: 1.0)
    stride = 1 if examples.in_memory else math.ceil(len(examples) / DATASET_ROWS)
    rows = torch.arange(0, len(examples), stride, device="cpu")
    parts = (part for block in rows.split(1024) for part in examples.fetch(block))
    return {
        "seed": int(recipe.seed),
        "epochs": int(recipe.epochs),
        "batch_size": int(recipe.batch_size),
        "training data": [len(examples), digest(parts)],
        "schedule": [float(schedule(step / 16)) for step in range(16)],
    }


def _own_settings(member: Member) -> dict[str, Any]:
    recipe, model, optimizer = member.recipe, member.model, member.optimizer
    x, y = recipe.examples.fetch(torch.arange(min(PROBE_ROWS, len(recipe.examples)), device="cpu"))
    with seeded(0, recipe.device):
        outputs = predict_logits(model, x)
        grid = torch.arange(outputs.numel(), device=recipe.device).view(outputs.shape)
        logits = (3 * grid.square().sin()).to(outputs.dtype)
        labels = as_labels(y, "y", classes=logits.shape[1]).to(recipe.device)
        loss, times = member.own_loss(), (0.0, 0.5, recipe.epochs / 2)
        losses = [example_losses(loss, logits, labels, done).tolist() for done in times]
    groups = [
        {name: value for name, value in group.items() if name not in _KERNEL_OPTIONS}
        for group in optimizer.param_groups
    ]
    settings = {
        "member index": member.index,
        "initial model": outputs[:, :16].tolist(),
        "dropout": [layer.p for layer in model.modules() if isinstance(layer, _DropoutNd)],
        "frozen layers": [parameter.requires_grad for parameter in model.parameters()],
        "example weights": None if member.weights is None else digest([member.weights]),
        "loss": losses,
        "optimizer": [type(optimizer).__name__, groups],
    }
    as_stored: dict[str, Any] = json.loads(json.dumps(settings, default=_plain))
    return as_stored | {"initial model": {"near": as_stored["initial model"]}}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__


def _agree(stored: Any, now: Any) -> bool:
    if isinstance(stored, dict) and isinstance(now, dict):
        if "near" in stored and "near" in now:
            return _near(torch.tensor(stored["near"]), torch.tensor(now["near"]))
        # A later PyTorch may give an optimizer more options.
        return all(_agree(stored[name], now[name]) for name in stored.keys() & now.keys())
    if isinstance(stored, list) and isinstance(now, list):
        return len(stored) == len(now) and all(map(_agree, stored, now))
    if isinstance(stored, float) and isinstance(now, float):
        return math.isclose(stored, now, rel_tol=1e-4) or str(stored) == str(now)
    return bool(stored == now)


def _near(stored: Tensor, now: Tensor) -> bool:
    """Equal but for another processor's rounding, which is relative to the largest output."""
    return stored.shape == now.shape and bool((stored - now).abs().max() <= now.abs().max() / 500)
