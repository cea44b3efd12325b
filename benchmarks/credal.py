"""The box's lower entropy beside SciPy and probly: ``python benchmarks/credal.py``.

probly is compared if it is installed. It needs Python 3.13, so give it an environment of its own:
``pip install . probly==0.9.1``.
"""

import importlib.util
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import entr
from torch import Tensor

from uqlib import measures

MEMBERS, SLSQP_INPUTS = 20, 200
INPUTS = {10: 10_000, 100: 10_000, 1000: 1_000}
# The deviations of the logits that the members share, and of each member's own.
ENSEMBLES = {"peaked": (4.0, 1.0), "diffuse": (0.3, 0.3)}

Solver = Callable[[Tensor, Tensor], Tensor]


def slsqp(lower: Tensor, upper: Tensor) -> Tensor:
    starts = measures.intersection_probability(lower, upper).numpy()
    values = [
        minimize(
            lambda p: entr(p.clip(0)).sum(),
            start,
            jac=lambda p: -np.log(p.clip(1e-300)) - 1,
            method="SLSQP",
            bounds=list(zip(low, high, strict=True)),
            constraints={"type": "eq", "fun": lambda p: p.sum() - 1, "jac": np.ones_like},
        ).fun
        for start, low, high in zip(starts, lower.numpy(), upper.numpy(), strict=True)
    ]
    return torch.tensor(values)


def probly(lower: Tensor, upper: Tensor) -> Tensor:
    from probly.quantification.measure.credal_set.torch import torch_intervals_lower_entropy
    from probly.representation.credal_set.torch import TorchProbabilityIntervalsCredalSet

    entropy: Tensor = torch_intervals_lower_entropy(
        TorchProbabilityIntervalsCredalSet(lower, upper)
    )
    return entropy


def timed(solve: Solver, lower: Tensor, upper: Tensor) -> tuple[float, Tensor]:
    """Microseconds for each input, at best: a quick solver runs again for up to two seconds."""
    seconds: list[float] = []
    while sum(seconds) < 2:
        start = time.perf_counter()
        values = solve(lower, upper)
        seconds.append(time.perf_counter() - start)
    return 1e6 * min(seconds) / len(lower), values


def compare(kind: str, classes: int, peers: dict[str, Solver]) -> None:
    shared, own = ENSEMBLES[kind]
    noise = partial(torch.randn, dtype=torch.float64)
    logits = shared * noise(INPUTS[classes], classes) + own * noise(
        MEMBERS, INPUTS[classes], classes
    )
    lower, upper = measures.credal_box(logits.softmax(-1))
    solutions: list[measures.EntropyOptimum] = []

    def ours(low: Tensor, high: Tensor) -> Tensor:
        solutions[:] = [measures.solve_box_lower_entropy(low, high)]
        return solutions[0].entropy

    base, exact = timed(ours, lower, upper)
    gap = solutions[0].gap
    print(
        f"{kind}, K = {classes}: uqlib {base:,.1f} us an input; "
        f"{int((gap > 0).sum())} of {len(gap):,} at the work limit, largest gap {gap.max():.1g}"
    )
    for name, solve in peers.items():
        rows = slice(SLSQP_INPUTS if name == "SLSQP" else None)
        micros, values = timed(solve, lower[rows], upper[rows])
        error = values - exact[rows]
        print(
            f"    {name:7}{micros:10,.1f} us, {micros / base:7.2f} times ours; too high on "
            f"{(error > 1e-6).double().mean():4.0%}, by up to {error.max():.2f} nats",
            flush=True,
        )


def main() -> None:
    torch.manual_seed(0)
    peers: dict[str, Solver] = {"probly": probly} if importlib.util.find_spec("probly") else {}
    if not peers:
        print("probly is not installed, so it is left out.")
    print(f"{MEMBERS} members, double precision, {torch.get_num_threads()} threads")
    for kind in ENSEMBLES:
        for classes in INPUTS:
            compare(kind, classes, peers | ({"SLSQP": slsqp} if classes == 10 else {}))


if __name__ == "__main__":
    main()
