"""Cautious tests of whether users' models and functions can be trained out of turn.

A wrong "no" only costs speed, so anything unfamiliar gets a "no".
"""

import dis
import inspect
from enum import Enum
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

_CONSTANTS = (Number, str, bytes, Enum, range, type(None), torch.dtype, torch.device)
_TRUSTED_PACKAGES = ("torch", "uqlib", "math", "numpy", "builtins")
_MODULE_BOOKKEEPING = frozenset(vars(nn.Module()))
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def same_architecture(first: nn.Module, second: nn.Module) -> bool:
    """Whether two models differ in nothing but the values of their parameters and buffers."""
    return same_value(_architecture(first), _architecture(second))


def same_value(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, Tensor):
        return not first.requires_grad and torch.equal(first, second)
    if isinstance(first, dict):
        return same_value(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(same_value, first, second))
    return isinstance(first, _CONSTANTS) and bool(first == second)


def has_hooks(model: nn.Module) -> bool:
    on_tensors = ("_backward_hooks", "_post_accumulate_grad_hooks")
    return any(getattr(layer, name) for layer in model.modules() for name in _HOOKS) or any(
        getattr(parameter, name) for parameter in model.parameters() for name in on_tensors
    )


def own_methods(model: nn.Module) -> set[Any]:
    """The methods that users wrote for a model's layers, but for their constructors."""
    classes = {base for layer in model.modules() for base in type(layer).__mro__}
    return {
        getattr(value, "__func__", value)
        for base in classes
        if base.__module__.split(".")[0] not in _TRUSTED_PACKAGES
        for name, value in vars(base).items()
        if isinstance(value, FunctionType | staticmethod | classmethod) and name != "__init__"
    }


def is_self_contained(value: Any, depth: int = 6) -> bool:
    """Whether calling this is unlikely to touch anything that changes, such as a log or a model."""
    if isinstance(value, Tensor):
        return not value.requires_grad
    if isinstance(value, _CONSTANTS):
        return True
    parts = _parts(value) if depth else None
    return parts is not None and all(is_self_contained(part, depth - 1) for part in parts)


def _parts(value: Any) -> list[Any] | None:
    """What a call to the value can reach, or None if it may keep state."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, ModuleType):
        return [] if value.__name__.split(".")[0] in _TRUSTED_PACKAGES else None
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if getattr(getattr(value, "__dataclass_params__", None), "frozen", False):
        return [type(value).__call__, *vars(value).values()]
    package = (getattr(value, "__module__", None) or "").split(".")[0]
    if package in _TRUSTED_PACKAGES and (inspect.isroutine(value) or isinstance(value, type)):
        return []
    if isinstance(value, FunctionType) and not _assigns_outside(value.__code__):
        cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
        return [
            *(cell.cell_contents for name, cell in cells.items() if name != "__class__"),
            *(value.__globals__[n] for n in _globals(value.__code__) if n in value.__globals__),
            *(value.__defaults__ or ()),
            *(value.__kwdefaults__ or {}).values(),
        ]
    return None


def _assigns_outside(code: CodeType) -> bool:
    return "register_hook" in code.co_names or any(
        step.opname == "STORE_GLOBAL"
        or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        for step in dis.get_instructions(code)
    )


def _globals(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return own.union(*(_globals(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _architecture(model: nn.Module) -> list[Any]:
    layers = [
        (name, type(layer), {k: v for k, v in vars(layer).items() if k not in _MODULE_BOOKKEEPING})
        for name, layer in model.named_modules()
    ]
    tensors = [*model.named_parameters(), *model.named_buffers()]
    return [layers, [(name, t.shape, t.dtype, t.requires_grad) for name, t in tensors]]
