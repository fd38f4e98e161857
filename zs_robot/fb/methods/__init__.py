"""The methods of learning features, by name. Each serves arms, bases and environments."""

from zs_robot.errors import InputError
from zs_robot.fb.methods.features import (
    ActivePretraining,
    Autoencoder,
    Contrastive,
    InverseCuriosity,
    Laplacian,
    LatentTransition,
    LowRankP,
    LowRankSuccessors,
    Random,
    RandomVisr,
    Transition,
    Visr,
)
from zs_robot.fb.methods.method import FB, Method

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
