"""Images that ship with the package, a toy problem, and ways to shift them."""

from uqlib.data._corruptions import corrupt
from uqlib.data._fetch import fetch
from uqlib.data._images import FASHION_CLASSES, fashion_mnist, mnist
from uqlib.data._labelled import Labelled
from uqlib.data._shifts import pair_up, redraw_labels, rotate, thin_classes
from uqlib.data._toy import blob_probabilities, blobs

__all__ = [
    "FASHION_CLASSES",
    "Labelled",
    "blob_probabilities",
    "blobs",
    "corrupt",
    "fashion_mnist",
    "fetch",
    "mnist",
    "pair_up",
    "redraw_labels",
    "rotate",
    "thin_classes",
]
