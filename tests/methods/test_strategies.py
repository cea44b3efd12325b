"""Every way of training must give what training in turn gives."""

import copy
import logging
import random
from functools import partial

import pytest
import torch
from torch import nn, optim
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.data import Subset, TensorDataset

from uqlib import data, methods, models
from uqlib.methods import _strategy

POINTS = data.blobs(41, spread=0.8)
IMAGES = torch.rand(41, 1, 6, 6, generator=torch.Generator().manual_seed(0)), POINTS.y
WEIGHTS = methods.bootstrap_weights(3, 41)
fit = partial(methods.fit_ensemble, members=3, epochs=2, batch_size=10, device="cpu")


def perceptron():
    return models.mlp([2, 5, 3]).double()


def normalised():
    layers = [nn.Linear(2, 5, bias=False), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 3)]
    return nn.Sequential(*layers).double()


def convolutional():
    layers = [nn.Conv2d(1, 2, 3, bias=False), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(32, 3)]
    return nn.Sequential(*layers).double()


def repeated():
    layer = nn.Linear(2, 2)
    return nn.Sequential(layer, nn.ReLU(inplace=True), layer, nn.Linear(2, 3)).double()


def half_frozen():
    model = normalised()
    model[:2].requires_grad_(False)
    return model


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.unused = (nn.Linear(2, 2).double() for _ in range(3))
        self.second.weight = self.first.weight
        self.temperature = nn.Parameter(torch.rand((), dtype=torch.float64))
        self.register_buffer("projection", torch.randn(2, 3, dtype=torch.float64))

    def forward(self, x):
        return self.second(self.first(x).sin() + x) @ self.projection * self.temperature


def assert_same(found, expected):
    for ours, theirs in zip(found.members, expected.members, strict=True):
        assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-11, rtol=1e-9)
        assert not ours.training


@pytest.fixture
def chosen(caplog):
    caplog.set_level(logging.INFO, "uqlib")
    return lambda: caplog.messages[-1].split("strategy ")[1]


@pytest.mark.parametrize("strategy", ["together", "threads"])
@pytest.mark.parametrize(
    "make_model", [perceptron, normalised, convolutional, repeated, half_frozen, Tied]
)
def test_the_strategies_agree_in_double_precision(make_model, strategy):
    train = IMAGES if make_model is convolutional else POINTS
    run = partial(fit, make_model, train, weights=WEIGHTS, schedule=lambda done: 1 - done)
    assert_same(run(strategy=strategy), run(strategy="in_turn"))


def decay_matrices_only(parameters):
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": 0.5},
        {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0.0, "lr": 0.1},
    ]
    return optim.AdamW(groups, lr=0.02)


@pytest.mark.parametrize(
    "optimizer",
    [
        *_strategy._ELEMENTWISE,
        partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.1),
        partial(optim.Adagrad, initial_accumulator_value=0.5),
        decay_matrices_only,
    ],
)
def test_optimizers_keep_their_settings_on_a_stack(optimizer, chosen):
    run = partial(fit, perceptron, POINTS, optimizer=optimizer)
    assert_same(run(), run(strategy="in_turn"))
    assert chosen() == "together."


def above_median(logits, labels):
    losses = F.cross_entropy(logits, labels, reduction="none")
    return losses * (losses > losses.median().item())


@pytest.mark.parametrize(
    "loss",
    [
        partial(F.cross_entropy, reduction="none", label_smoothing=0.1),
        lambda z, y: F.cross_entropy(z - z.mean(0), y, reduction="none"),
        above_median,
        nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]).double(), reduction="none"),
        methods.EvidentialLoss(kl_weight=1, annealing_epochs=2),
        [None, above_median, nn.MultiMarginLoss(reduction="none")],
    ],
)
def test_losses_see_one_members_batch_at_a_time(loss, chosen):
    run = partial(fit, perceptron, POINTS, loss=loss, weights=WEIGHTS)
    assert_same(run(), run(strategy="in_turn"))
    assert chosen() == "together."


def test_each_member_trains_with_its_own_loss():
    def favour(label):
        return lambda z, y: -z.log_softmax(-1)[:, label]

    sgd = partial(optim.SGD, lr=1.0)
    ensemble = fit(perceptron, POINTS, loss=[favour(2), favour(0), favour(1)], optimizer=sgd)
    assert ensemble.predict(POINTS.x).mean(1).argmax(-1).tolist() == [2, 0, 1]


def test_a_member_ignores_how_many_share_its_group(monkeypatch):
    few = fit(normalised, POINTS)
    monkeypatch.setattr(_strategy, "CPU_GROUP_SIZE", 1)
    many = fit(normalised, POINTS, members=7, strategy="together")
    assert_same(methods.Ensemble(many.members[:3]), few)


class Odd(nn.Linear):
    def __init__(self, quirk):
        super().__init__(2, 3, dtype=torch.float64)
        self.quirk, self.steps = quirk, 0
        self.scale = random.random() if quirk == "own constant" else 1.0
        self.offset = torch.rand(3) if quirk == "own tensor" else torch.zeros(3)
        self.register_buffer("average", torch.zeros(2))
        if quirk == "hook":
            self.weight.register_hook(lambda grad: grad / grad.norm())

    def forward(self, x):
        if self.quirk == "counter":
            self.steps += 1
        if self.quirk == "new buffer":
            self.average = (self.average + x.mean(0)).float() / 2
        if self.quirk == "noise":
            x = x + torch.rand(())
        if self.quirk == "branch" and x.sum() > 0:
            x = -x
        return super().forward(x * self.scale + self.steps - self.average) + self.offset


def clipping_sgd(parameters):
    optimizer = optim.SGD(parameters, lr=0.1)
    optimizer.register_step_pre_hook(lambda *_: nn.utils.clip_grad_norm_(parameters, 0.1) and None)
    return optimizer


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"make_model": partial(models.mlp, [2, 5, 3], dropout=0.5)}, "random numbers"),
        ({"make_model": partial(Odd, "noise")}, "random numbers"),
        ({"make_model": partial(Odd, "own constant")}, "differ in more"),
        ({"make_model": partial(Odd, "own tensor")}, "differ in more"),
        ({"make_model": lambda: models.mlp([2, random.randint(2, 50), 3])}, "differ in more"),
        ({"make_model": partial(Odd, "counter")}, "its own attributes"),
        ({"make_model": partial(Odd, "new buffer")}, "its own attributes"),
        ({"make_model": partial(Odd, "branch")}, "can't batch"),
        ({"make_model": partial(Odd, "hook")}, "hooks"),
        ({"loss": lambda z, y: (z * torch.rand_like(z)).sum(-1)}, "random numbers"),
        ({"optimizer": clipping_sgd}, "elementwise"),
        ({"optimizer": optim.Rprop}, "elementwise"),
        ({"train": Subset(TensorDataset(*POINTS), range(30))}, "Dataset"),
    ],
)
def test_what_would_change_the_result_trains_in_turn(change, reason, chosen):
    run = partial(fit, **{"make_model": perceptron, "train": POINTS} | change)
    assert_same(run(), run(strategy="in_turn"))
    assert chosen().startswith("in_turn")
    with pytest.raises(ValueError, match=reason):
        run(strategy="together")


def test_a_loss_that_reads_its_model_trains_in_turn(chosen):
    built = []

    def make_model():
        built.append(perceptron())
        return built[-1]

    def penalised(logits, labels):
        penalty = sum(model[1].weight.square().sum() for model in built[-3:])
        return F.cross_entropy(logits, labels, reduction="none") + penalty

    run = partial(fit, make_model, POINTS, loss=penalised)
    assert_same(run(), run(strategy="in_turn"))
    assert "may keep state" in chosen()


def test_a_loss_can_reach_its_member_through_the_optimizer_factory():
    current = []

    def optimizer(parameters):
        current[:] = parameters
        return optim.SGD(parameters, lr=0.1)

    def shrink_only(logits, labels):
        return 0 * logits.sum(-1) + 4 * sum(parameter.square().sum() for parameter in current)

    ensemble = fit(perceptron, POINTS, loss=shrink_only, optimizer=optimizer)
    assert ensemble.logits(POINTS.x).abs().max() < 1e-4


def test_the_choice_follows_the_models_size(chosen, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda real=torch.get_num_threads: max(2, real()))
    images = torch.rand(128, 1, 28, 28), torch.arange(128) % 10
    for make_model, expected in [
        (partial(models.mlp, [784, 32, 10]), "together"),
        (models.small_cnn, "threads"),
        (partial(models.mlp, [784, 3000, 10]), "in_turn"),
    ]:
        fit(make_model, images, members=2, epochs=1, batch_size=128)
        assert chosen().startswith(expected)


@pytest.mark.parametrize("strategy", ["together", "threads", "in_turn"])
def test_a_diverging_member_is_named_and_nothing_is_left_changed(strategy):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    losses = [None, None, lambda z, y: z.sum(-1) * torch.inf, None]
    with pytest.raises(FloatingPointError, match="Member 2 diverged in epoch 1"):
        fit(perceptron, POINTS, members=4, loss=losses, strategy=strategy)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"strategy": "vmap"}, "strategy must be one of"),
        ({"loss": [None, None]}, "lists 2 losses, but members is 3"),
        ({"loss": "mse"}, "must be a function"),
        ({"loss": [None, None, methods.EvidentialLoss()]}, "one link"),
        ({"train": (POINTS.x, torch.arange(41) // 13)}, "class 3, which is out of range"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"make_model": perceptron, "train": POINTS} | change)


def test_a_convolution_trains_as_in_a_plain_loop_and_keeps_its_layout():
    plain = two_convolutions()
    found = methods.fit_model(lambda: copy.deepcopy(plain), IMAGES, epochs=3, device="cpu")
    optimizer = optim.Adam(plain.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(plain(IMAGES[0].double()), IMAGES[1]).backward()
        optimizer.step()
    assert_close(found.state_dict(), plain.state_dict(), check_stride=True)


class Unusual(nn.Linear):
    def __init__(self, constant):
        super().__init__(2, 3, dtype=torch.float64)
        if constant == "sparse":
            self.mixing = torch.eye(2).double().to_sparse()
        else:
            self.register_buffer("mixing", torch.ones(2).double().expand(2, 2))

    def forward(self, x):
        return super().forward((self.mixing @ x.T).T)


class Clipped(nn.Linear):
    def forward(self, x):
        logits = super().forward(x)
        if logits.requires_grad:
            logits.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
        return logits


def hooking_sgd(parameters):
    for parameter in parameters:
        parameter.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    return optim.SGD(parameters, lr=0.1)


def warm_sgd(parameters):
    optimizer = optim.SGD(parameters, lr=0.1, momentum=0.9)
    optimizer.state[parameters[0]]["momentum_buffer"] = torch.ones_like(parameters[0])
    return optimizer


class RowwiseSGD(optim.SGD):
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            parameter.grad.view(len(parameter), -1).clamp_(-0.01, 0.01)
        super().step()


def padded():
    return nn.Sequential(nn.Embedding(6, 2, padding_idx=0), nn.Flatten(), nn.Linear(4, 3)).double()


def two_convolutions():
    return nn.Sequential(nn.Conv2d(1, 4, 3), nn.Conv2d(4, 3, 4), nn.Flatten()).double()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "change",
    [
        {"make_model": padded, "train": (torch.arange(82).view(41, 2).flip(0) // 14, POINTS.y)},
        {"make_model": lambda: torch.jit.script(perceptron())},
        {"make_model": partial(Unusual, "sparse")},
        {"make_model": partial(Unusual, "expanded")},
        {"make_model": lambda: Clipped(2, 3).double()},
        {"make_model": two_convolutions, "train": IMAGES, "optimizer": RowwiseSGD},
        {"optimizer": hooking_sgd},
        {"optimizer": warm_sgd},
    ],
)
def test_unusual_programs_train_as_they_do_in_turn(change):
    run = partial(fit, **{"make_model": perceptron, "train": POINTS} | change)
    assert_same(run(), run(strategy="in_turn"))


def test_a_stack_with_other_gradients_is_refused():
    with pytest.raises(ValueError, match="gradients differ"):
        fit(lambda: Clipped(2, 3), POINTS, strategy="together")
