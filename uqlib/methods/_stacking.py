"""Many models of one architecture as one, with a leading axis of members on every tensor."""

import copy
import inspect
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from uqlib.methods._training import start_training

_ACTIVATIONS = (nn.ELU, nn.GELU, nn.Identity, nn.LeakyReLU, nn.ReLU, nn.Sigmoid, nn.SiLU, nn.Tanh)


class Stack:
    """Copies of the models' tensors. The models themselves change only in :meth:`write_back`."""

    def __init__(self, models: Sequence[nn.Module]) -> None:
        self._template = copy.deepcopy(models[0])
        start_training(self._template)
        self._originals = [_named_tensors(model) for model in models]
        self._tensors = {
            name: torch.stack([own[name].detach() for own in self._originals]).requires_grad_(
                tensor.requires_grad
            )
            for name, tensor in self._originals[0].items()
        }
        self._layers = _dense_layers(self._template)
        self._stacked = {id(t): self._tensors[n] for n, t in _named_tensors(self._template).items()}

    def __call__(self, x: Tensor) -> Tensor:
        """Logits ``(members, batch, classes)`` for inputs ``(members, batch, ...)``."""
        if self._layers and (x.ndim == 3 or type(self._layers[0]) is nn.Flatten):
            return self._dense(x.flatten(2))
        logits: Tensor = vmap(self._one_member)(self._tensors, x)
        return logits

    def optimizer_like(self, first: torch.optim.Optimizer) -> torch.optim.Optimizer:
        """The first model's optimizer, which must treat each number alone, for the whole stack."""
        stacked = {id(tensor): self._tensors[name] for name, tensor in self._originals[0].items()}
        groups = [
            group | {"params": [stacked[id(parameter)] for parameter in group["params"]]}
            for group in first.param_groups
        ]
        accepted = inspect.signature(type(first)).parameters
        return type(first)(groups, **{k: v for k, v in first.defaults.items() if k in accepted})

    def gradient(self, name: str) -> Tensor:
        tensor = self._tensors[name]
        return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad

    @torch.no_grad()
    def write_back(self) -> None:
        for member, own in enumerate(self._originals):
            for name, tensor in own.items():
                trained = self._tensors[name][member]
                if not torch.equal(tensor, trained):  # a constant may not be writable
                    tensor.copy_(trained)

    def _one_member(self, tensors: dict[str, Tensor], x: Tensor) -> Tensor:
        logits: Tensor = functional_call(self._template, tensors, (x,))
        return logits

    def _dense(self, x: Tensor) -> Tensor:
        # With the batch last, even a layer of two units fills the processor's vector registers.
        h, fresh = x.mT, False
        for layer in self._layers:
            if type(layer) is nn.Linear:
                h = torch.bmm(self._stacked[id(layer.weight)], h)
                if layer.bias is not None:
                    h += self._stacked[id(layer.bias)][:, :, None]
            elif type(layer) is nn.ReLU and fresh:
                h = h.relu_()
            elif type(layer) is not nn.Flatten:
                h = layer(h)
            fresh = type(layer) is nn.Linear  # no gradient needs a product's result
        return h.mT


def _named_tensors(model: nn.Module) -> dict[str, Tensor]:
    return dict(chain(model.named_parameters(), model.named_buffers()))


def _dense_layers(model: nn.Module) -> list[nn.Module]:
    """The layers of a plain multilayer perceptron, or nothing for any other model."""

    def unpack(module: nn.Module) -> list[nn.Module]:
        if type(module) is nn.Sequential:
            return [layer for child in module for layer in unpack(child)]
        return [module]

    def is_dense(layer: nn.Module) -> bool:
        if type(layer) is nn.Flatten:
            return (layer.start_dim, layer.end_dim) == (1, -1)
        return type(layer) in (nn.Linear, *_ACTIVATIONS)

    layers = unpack(model)
    return layers if all(map(is_dense, layers)) else []
