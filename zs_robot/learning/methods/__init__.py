"""The ways to learn features, each in a file of its own, for robots and environments alike."""

from zs_robot.errors import InputError
from zs_robot.learning.methods.aps import ActivePretraining
from zs_robot.learning.methods.autoencoder import Autoencoder
from zs_robot.learning.methods.contrastive import Contrastive
from zs_robot.learning.methods.fb import FB
from zs_robot.learning.methods.icm import InverseCuriosity
from zs_robot.learning.methods.laplacian import Laplacian
from zs_robot.learning.methods.latent import LatentTransition
from zs_robot.learning.methods.low_rank_p import LowRankP
from zs_robot.learning.methods.low_rank_sr import LowRankSuccessors
from zs_robot.learning.methods.method import Method
from zs_robot.learning.methods.random import Random
from zs_robot.learning.methods.transition import Transition
from zs_robot.learning.methods.visr import RandomVisr, Visr

METHODS: dict[str, type[Method]] = {
    "fb": FB,
    "visr": Visr,
    "visr-random": RandomVisr,
    "random": Random,
    "autoencoder": Autoencoder,
    "icm": InverseCuriosity,
    "transition": Transition,
    "latent": LatentTransition,
    "laplacian": Laplacian,
    "low-rank-p": LowRankP,
    "contrastive": Contrastive,
    "low-rank-sr": LowRankSuccessors,
    "aps": ActivePretraining,
}


def find_method(name: str) -> type[Method]:
    """The method of this name."""
    if name not in METHODS:
        raise InputError(f"no method '{name}': use one of: {', '.join(METHODS)}")
    return METHODS[name]
