"""Three scripted demonstrators on the UR5e and the TurtleBot3: imitation, and a new task."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi.experts import CASTS, ScriptedExperts
from zs_robot.experiments.psiphi.imitation import imitation
from zs_robot.experiments.psiphi.new_task import episodes_needed, final_return
from zs_robot.imitation.learning.recipe import UPDATES

_SPARSE_SEEDS = 8  # luck decides when the first reward comes


def run(experiment: Experiment) -> Figures:
    """Imitation has one seed. The seeds of the new task share that one's demonstrations."""
    results = {cast.name: _on(experiment, cast) for cast in experiment.pick(CASTS[1:], CASTS)}
    with experiment.figure(12, 3 * len(results)) as figure:
        rows = figure.subplots(len(results), 3, squeeze=False, width_ratios=(3, 1.2, 2))
        for (left, middle, right), (name, result) in zip(rows, results.items(), strict=True):
            imitated = result["imitation"]
            for shift, rival in enumerate(next(iter(imitated.values()))):
                shares = [one[rival] for one in imitated.values()]
                left.bar(np.arange(len(shares)) + (shift - 1.5) / 5, shares, 0.2, label=rival)
            left.set(xticks=range(len(imitated)), xticklabels=imitated, title=f"{name}: imitation")
            left.set(ylabel="share of the demonstrator's return")
            _bars(middle, result["sparse"], "episodes", "sparse task: episodes needed")
            _bars(right, result["dense"], "final_return", "dense task: final mean reward")
        rows[0, 0].legend(loc="lower left")
    return {"updates": experiment.updates(4, UPDATES), **results}


def _on(experiment: Experiment, cast: ScriptedExperts) -> Figures:
    def each(measure: Callable[..., Figures], seeds: range, *companies: str) -> Figures:
        def once(company: str, seed: int) -> Figures:
            part = f"{cast.name}-{measure.__name__}-{company}-{seed}"
            return experiment.once(part, partial(measure, experiment, cast, company, seed))

        companies = experiment.pick(companies[:1], companies)
        return {company: over_seeds([once(company, n) for n in seeds]) for company in companies}

    return {
        "imitation": experiment.once(
            f"{cast.name}-imitation", partial(imitation, experiment, cast, 0)
        ),
        "sparse": each(episodes_needed, range(experiment.pick(1, _SPARSE_SEEDS)), "useful", "none"),
        "dense": each(final_return, experiment.seeds, "none", "random", "opposed"),
    }


def _bars(axes: Axes, companies: Figures, key: str, title: str) -> None:
    for company, figures in companies.items():
        axes.bar(company, figures[key], color="C0")
        axes.plot([company] * len(figures[f"{key}_by_seed"]), figures[f"{key}_by_seed"], "k.")
    axes.set(title=title, xlabel="demonstrators")
