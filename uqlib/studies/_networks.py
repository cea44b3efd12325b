"""The studies' networks, named by value so that any worker can build them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uqlib import methods, models

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Network:
    """``body`` is ``"mlp"``, ``"small_cnn"`` or ``"efficientnet_b4"``.

    With a ``rank``, the dense layers are low-rank and variational.
    """

    body: str
    classes: int
    widths: tuple[int, ...] = ()
    channels: int = 1
    rank: int | None = None
    dropout: float = 0.0
    pretrained: bool = False

    def build(self) -> nn.Module:
        if self.body == "mlp":
            return self._dense(*self.widths)
        if self.body == "small_cnn":
            return models.small_cnn(
                self.classes, dropout=self.dropout, linear=self._linear, channels=self.channels
            )
        if self.body == "efficientnet_b4":
            from torchvision.models import efficientnet_b4

            model = efficientnet_b4(weights="IMAGENET1K_V1" if self.pretrained else None)
            model.classifier = self._dense(model.classifier[-1].in_features, *self.widths)
            return nn.Sequential(Standardise(), model)
        raise ValueError(f"There is no network called {self.body!r}.")

    def _dense(self, *widths: int) -> nn.Module:
        return models.mlp([*widths, self.classes], dropout=self.dropout, linear=self._linear)

    def _linear(self, inputs: int, outputs: int) -> nn.Module:
        if self.rank is None:
            return nn.Linear(inputs, outputs)
        return methods.LowRankLinear(inputs, outputs, rank=min(self.rank, inputs, outputs))


class Standardise(nn.Module):
    """Scale colour images as ImageNet's networks expect."""

    def forward(self, x: Tensor) -> Tensor:
        mean, std = x.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[:, :, None, None]
        return x.sub(mean).div(std)


class MixedPrecision(nn.Module):
    """Run a model in bfloat16, which needs no loss scaling. Its weights stay in float32."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16):
            logits: Tensor = self.model(x)
        return logits.float()
