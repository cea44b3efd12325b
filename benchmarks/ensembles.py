"""fit_ensemble beside a plain PyTorch loop: ``python benchmarks/ensembles.py``."""

import logging
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from uqlib import methods, models

BATCH_SIZE, CLASSES, REPEATS = 128, 10, 5


class Case(NamedTuple):
    members: int
    name: str
    make_model: Callable[[], nn.Module]
    input_shape: tuple[int, ...]
    examples: int
    epochs: int = 1


def normalised_mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(2, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, CLASSES))


def small_cnn() -> nn.Module:
    """The book's CNN as most people would write it, without its channels-last kernels."""
    network = nn.Sequential(nn.Conv2d(1, 16, 3, 2, 1), nn.SiLU(), nn.Conv2d(16, 32, 3, 2, 1))
    return network.append(nn.SiLU()) + models.mlp([1568, 64, CLASSES], activation=nn.SiLU)


def normalised_cnn(*widths: int) -> nn.Module:
    network = nn.Sequential()
    for before, after in zip((3, *widths), widths, strict=False):
        block = [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
        network.extend([*block, nn.MaxPool2d(2)])
    return network.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], CLASSES)])


def mlp(*sizes: int, dropout: float = 0.0) -> Callable[[], nn.Module]:
    return partial(models.mlp, [*sizes, CLASSES], dropout=dropout)


CASES = [
    Case(100, "MLPs, 2-32-32-10", mlp(2, 32, 32), (2,), 10_000, 10),
    Case(100, "MLPs, 2-32-10, BatchNorm", normalised_mlp, (2,), 10_000, 5),
    Case(2, "MLPs, 2-32-32-10", mlp(2, 32, 32), (2,), 10_000, 5),
    Case(20, "MLPs, 784-128-128-10", mlp(784, 128, 128), (784,), 10_000),
    Case(5, "MLPs, 784-128-10, dropout", mlp(784, 128, dropout=0.2), (784,), 10_000, 2),
    Case(3, "MLPs, 784-1200-1200-10", mlp(784, 1200, 1200), (784,), 5_000),
    Case(10, "small CNNs", small_cnn, (1, 28, 28), 10_000),
    Case(10, "models.small_cnn", models.small_cnn, (1, 28, 28), 10_000),
    Case(3, "CNNs, 32-64-128, BatchNorm", partial(normalised_cnn, 32, 64, 128), (3, 32, 32), 1_280),
]


def plain_loop(case: Case, x: Tensor, y: Tensor) -> None:
    device = methods.best_device()
    for _ in range(case.members):
        model = case.make_model().to(device)
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(case.epochs):
            for rows in torch.randperm(len(y)).split(BATCH_SIZE):
                optimizer.zero_grad()
                logits = model(x[rows].to(device))
                nn.functional.cross_entropy(logits, y[rows].to(device)).backward()
                optimizer.step()


def library(case: Case, x: Tensor, y: Tensor) -> None:
    methods.fit_ensemble(
        case.make_model, (x, y), members=case.members, epochs=case.epochs, progress=False
    )


def rate(train: Callable[[Case, Tensor, Tensor], None], case: Case, x: Tensor, y: Tensor) -> float:
    """Examples a second, with building the models included."""
    start = time.perf_counter()
    train(case, x, y)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return case.members * case.epochs * len(y) / (time.perf_counter() - start)


class LastStrategy(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        self.name = record.getMessage().split("strategy ")[1].split(":")[0].rstrip(".")


def main() -> None:
    torch.manual_seed(0)
    strategy, logger = LastStrategy(), logging.getLogger("uqlib")
    logger.addHandler(strategy)
    logger.setLevel(logging.INFO)
    print(f"{methods.best_device()}, {torch.get_num_threads()} threads, medians of {REPEATS} pairs")
    print(f"{'':32}{'strategy':>10}{'plain / s':>12}{'uqlib / s':>12}   ratio (range)")
    for case in CASES:
        x = torch.randn(case.examples, *case.input_shape)
        y = torch.randint(CLASSES, (case.examples,))
        # This warms the kernels and the allocator, which helps the plain loop as well.
        library(case._replace(epochs=1), x[:256], y[:256])
        few = case._replace(members=min(case.members, 5))  # the loop's rate is the same for more
        pairs = [(rate(plain_loop, few, x, y), rate(library, case, x, y)) for _ in range(REPEATS)]
        plain, ours = map(statistics.median, zip(*pairs, strict=True))
        ratios = [fast / slow for slow, fast in pairs]
        print(
            f"{case.members:3} {case.name:28}{strategy.name:>10}{plain:12,.0f}{ours:12,.0f}   "
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
