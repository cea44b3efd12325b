"""The rows that a study trains or tests on, named by value so that any worker can load them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from uqlib import data
from uqlib._files import data_folders

GRADES = 5
BLOCK_ROWS = 2000
PHOTOGRAPH_BLOCK_ROWS = 32


@dataclass(frozen=True)
class Rows:
    """Part of a split of a set that :func:`uqlib.data.fetch` knows. A pixel is a byte / divisor."""

    name: str
    split: str
    start: int = 0
    stop: int | None = None
    divisor: float = 255.0

    def __str__(self) -> str:
        part = f"[{self.start}:{self.stop or ''}]" if self.start or self.stop else ""
        return f"{self.name}/{self.split}{part}"

    def load(self) -> data.Labelled:
        x, y = data.fetch(self.name, self.split, size=self.stop)
        return data.Labelled(x[self.start :].mul_(255 / self.divisor), y[self.start :])

    def blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        x, y = self.load()
        return zip(x.split(BLOCK_ROWS), y.split(BLOCK_ROWS), strict=True)

    def fingerprint(self) -> str:
        x, y = data.fetch(self.name, self.split, size=self.stop)
        hashed = hashlib.sha256(x[self.start :].mul_(255).round_().byte().numpy().data)
        hashed.update(y[self.start :].numpy().data)
        return hashed.hexdigest()


class _PreparedImages(Dataset[tuple[Tensor, int]]):
    """Each image is cropped to a square and shrunk once, and then kept in memory as bytes."""

    def __init__(self, files: list[tuple[Path, int]], side: int) -> None:
        self._files, self._side = files, side
        self._pixels: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        path, grade = self._files[index]
        if index not in self._pixels:
            with Image.open(path) as image:
                square = ImageOps.fit(image.convert("RGB"), (self._side, self._side))
            self._pixels[index] = torch.tensor(np.asarray(square)).permute(2, 0, 1)
        return self._pixels[index] / 255, grade


@dataclass(frozen=True)
class Photographs:
    """Graded images that need registration, in ``NAME/SPLIT/GRADE/`` under ``UQLIB_DATA``."""

    name: str
    split: str
    side: int

    def __str__(self) -> str:
        return f"{self.name}/{self.split}"

    def load(self) -> Dataset[Any]:
        return _PreparedImages(self._files(), self.side)

    def blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        return iter(DataLoader(self.load(), PHOTOGRAPH_BLOCK_ROWS, generator=torch.Generator()))

    def fingerprint(self) -> str:
        """Of the files' names and sizes, since their contents run to tens of gigabytes."""
        listing = []
        for path, grade in self._files():
            try:
                Image.open(path).close()
            except OSError as error:
                raise ValueError(f"{path} is not an image. Move it out of the folder.") from error
            listing.append((grade, path.name, path.stat().st_size))
        return hashlib.sha256(repr(listing).encode()).hexdigest()

    def _files(self) -> list[tuple[Path, int]]:
        folder = self._folder()
        files = [
            (path, grade)
            for grade in range(GRADES)
            for path in sorted((folder / str(grade)).rglob("*"))
            if path.is_file() and not path.name.startswith(".")
        ]
        if not files:
            raise ValueError(f"{folder} holds no images.")
        return files

    def _folder(self) -> Path:
        grades = [str(grade) for grade in range(GRADES)]
        for root in data_folders():
            folder = root / self.name / self.split
            if folder.is_dir():
                found = sorted(path.name for path in folder.iterdir() if path.is_dir())
                if found != grades:
                    raise ValueError(f"{folder} must hold the folders {grades}, but has {found}.")
                return folder
        raise FileNotFoundError(
            f"The {self.name} images need registration, so they can't be downloaded. Sort them by "
            f"grade into FOLDER/{self}/0 to FOLDER/{self}/{GRADES - 1}, and set UQLIB_DATA=FOLDER."
        )
