from functools import partial

import numpy as np
import pytest

from uqlib import data, studies
from uqlib.data import _sources

TINY = {"train_rows": 400, "test_rows": 100, "width": 16, "rank": 4, "epochs": 2, "samples": 4}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Bundled images stand in for the downloads, so that no test can reach for the network."""
    for name, split, (x, y) in [
        ("fashion-mnist", "train", data.fashion_mnist("train", size=400)),
        ("fashion-mnist", "test", data.fashion_mnist("test", size=100)),
        ("kmnist", "test", data.mnist("test", size=100)),
    ]:
        (folder := tmp_path / "data" / name).mkdir(parents=True, exist_ok=True)
        np.savez(folder / f"{split}.npz", inputs=(255 * x[:, 0]).round().byte(), labels=y)
    (folder := tmp_path / "data" / "retinamnist").mkdir()
    for split in ("train", "test"):
        inputs = np.random.default_rng(len(split)).integers(
            256, size=(40, 28, 28, 3), dtype=np.uint8
        )
        np.savez(folder / f"{split}.npz", inputs=inputs, labels=(labels := np.arange(40) % 5))
        known = _sources.Split(40, _sources.checksum(inputs, labels))
        monkeypatch.setitem(_sources.SOURCES["retinamnist"].splits, split, known)
    monkeypatch.setenv("UQLIB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("UQLIB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny():
    return dict(TINY)


@pytest.fixture
def run_tiny(tiny):
    return partial(studies.run, "kmnist", seeds=2, settings=tiny, device="cpu", progress=False)
