"""Published experiments, run with the product's own learners."""

import pkgutil
from collections.abc import Callable
from typing import Any

from zs_robot.errors import InputError

EXPERIMENTS = {
    "successor-states": "Forward and backward TD, low rank and the mixed model, against (I − γP)⁻¹",
    "four-rooms": "FB against exact optimal values, for d = 25, 50, 75 and 100",
    "continuous-maze": "FB on goals and three composite rewards; t-SNE of F and B",
    "visr-grid": "VISR on 49 rewards, with and without GPI, beside random features",
    "pacman": "FB reaching goals from pixels in Ms. Pac-Man",
    "methods": "Every method on the UR5e, with equal data and updates (an hour)",
    "walker": "On-policy FB, zero-shot on dm_control's walker, beside the published returns",
    "walker-replay": "FB from a replay buffer on the walker, beside TD3 on its data (three hours)",
    "psiphi-transfer": "ΨΦ-learning on new CoinGrid tasks after 0, 1 and 100 episodes",
    "itd-rewards": "Retraining on the rewards that ITD infers in CoinGrid, beside BC and SQIL",
    "psiphi-highway": "ΨΦ-learning among other drivers, in three settings, against four baselines",
    "psiphi-pixels": "ΨΦ-learning against DQN, from pictures of CoinGrid",
    "psiphi-robots": "Imitation and a new task on the UR5e and the TurtleBot3",
}
_FUNCTIONS = {  # the others are `run`, in the module of their name
    "psiphi-transfer": "psiphi.coins:run_transfer",
    "itd-rewards": "psiphi.itd_rewards:run",
    "psiphi-highway": "psiphi.highway:run",
    "psiphi-pixels": "psiphi.coins:run_pixels",
    "psiphi-robots": "psiphi.robots:run",
}


def find_experiment(name: str) -> Callable[[Any], dict[str, Any]]:
    """The function that runs an experiment: it takes an `Experiment` and returns its figures."""
    if name not in EXPERIMENTS:
        raise InputError(f"no experiment '{name}': use one of: {', '.join(EXPERIMENTS)}")
    function = _FUNCTIONS.get(name, f"{name.replace('-', '_')}:run")
    return pkgutil.resolve_name(f"{__name__}.{function}")
