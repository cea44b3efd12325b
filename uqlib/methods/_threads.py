"""Train members side by side, since small kernels use two cores worse than two members do."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed

import torch
from torch import Tensor

from uqlib.methods._layout import channels_last
from uqlib.methods._training import Member, descend, objective_of, train_alone

# Beyond this, the threads mostly wait for Python's interpreter lock.
MAX_WORKERS = 8


def train_in_threads(
    members: Sequence[Member],
    on_epoch: Callable[[int], object],
    on_done: Callable[[Member], object],
) -> None:
    """The members must draw no random numbers, because threads share the global generators."""
    cores = torch.get_num_threads()
    workers = min(cores, len(members), MAX_WORKERS)
    # A last round that left most cores idle would be slower than taking its members in turn.
    spare = len(members) % workers if 2 * (len(members) % workers) <= workers else 0
    shared, alone = members[: len(members) - spare], members[len(members) - spare :]
    stop, reporting = threading.Event(), threading.Lock()

    def report(epochs: int) -> None:
        with reporting:
            on_epoch(epochs)

    def train(member: Member) -> None:
        objective = objective_of(member)

        def unless_stopped(rows: Tensor, epochs_done: float) -> Tensor:
            if stop.is_set():
                raise CancelledError
            return objective(rows, epochs_done)

        with channels_last(member.model, member.optimizer):
            descend([member], member.optimizer, unless_stopped, report)
        member.finish()
        on_done(member)

    pool = ThreadPoolExecutor(workers, initializer=_use_cores, initargs=(cores // workers,))
    try:
        for future in as_completed([pool.submit(train, member) for member in shared]):
            future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
    for member in alone:
        train_alone(member, on_epoch)
        on_done(member)


def _use_cores(cores: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its count, so make that call now
    torch.set_num_threads(cores)
