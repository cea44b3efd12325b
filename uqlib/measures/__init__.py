"""From predictions to uncertainty.

Sampled predictions are probabilities of shape ``(members, inputs, classes)``, as a tensor or a
NumPy array. Each measure returns one value, or one row, per input, on the input's device.
The evidential measures take the parameters ``alpha`` of a Dirichlet, of shape ``(..., classes)``.
"""

from uqlib.measures._critical import cbec, deferral_scores, group_information
from uqlib.measures._decomposition import Decomposition, decompose, entropy, error_probability
from uqlib.measures._evidential import (
    Opinion,
    decompose_dirichlet,
    dirichlet_alpha,
    dirichlet_entropy,
    dirichlet_kl,
    dirichlet_mutual_information,
    mpu_confidence,
    opinion,
    vacuity,
)
from uqlib.measures._per_class import (
    class_contributions,
    class_information,
    class_variances,
    one_vs_all_information,
    skewness_ratio,
)
from uqlib.measures._resampling import ResamplingSplit, decompose_resampling

__all__ = [
    "Decomposition",
    "Opinion",
    "ResamplingSplit",
    "cbec",
    "class_contributions",
    "class_information",
    "class_variances",
    "decompose",
    "decompose_dirichlet",
    "decompose_resampling",
    "deferral_scores",
    "dirichlet_alpha",
    "dirichlet_entropy",
    "dirichlet_kl",
    "dirichlet_mutual_information",
    "entropy",
    "error_probability",
    "group_information",
    "mpu_confidence",
    "one_vs_all_information",
    "opinion",
    "skewness_ratio",
    "vacuity",
]
