"""The ways to learn features, each in a file of its own, for robots and environments alike."""

from zs_robot.errors import InputError
from zs_robot.fb.methods.aps import ActivePretraining
from zs_robot.fb.methods.autoencoder import Autoencoder
from zs_robot.fb.methods.contrastive import Contrastive
from zs_robot.fb.methods.fb import FB
from zs_robot.fb.methods.icm import InverseCuriosity
from zs_robot.fb.methods.laplacian import Laplacian
from zs_robot.fb.methods.latent import LatentTransition
from zs_robot.fb.methods.low_rank_p import LowRankP
from zs_robot.fb.methods.low_rank_sr import LowRankSuccessors
from zs_robot.fb.methods.method import Method
from zs_robot.fb.methods.random import Random
from zs_robot.fb.methods.transition import Transition
from zs_robot.fb.methods.visr import RandomVisr, Visr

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
