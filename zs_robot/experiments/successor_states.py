"""Successor states learned from samples of a drifting random walk, against (I − γP)⁻¹."""

import numpy as np

from zs_robot.environments.grid_worlds import open_grid
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.fb.successor_states import MixedModel, Sample, backward_td, forward_td

_SIDE, _DRIFT = 6, (0.28, 0.22, 0.29, 0.21)  # the chances of up, down, left and right
_DISCOUNT, _RANK, _BATCH = 0.9, 4, 20_000
_POINTS = 40  # on each curve

_WORLD = open_grid(_SIDE)
_CHAIN = _WORLD.transitions(np.tile(_DRIFT, (_SIDE**2, 1)))
_RHO = np.linalg.matrix_power(_CHAIN, 4096)[0]
_EXACT = np.linalg.inv(np.eye(_SIDE**2) - _DISCOUNT * _CHAIN)
_CHEQUERS = (-1.0) ** np.indices((_SIDE, _SIDE)).sum(0).ravel()


def run(experiment: Experiment) -> Figures:
    """Relative errors in the Frobenius norm: of M, of its best low-rank fit, and of V."""
    updates = experiment.updates(quick=1000, standard=20_000)
    runs = [_learn(updates, np.random.default_rng(seed)) for seed in experiment.seeds]
    curves, model = runs[0]
    with experiment.figure(13, 3.2) as figure:
        first, *others = figure.subplots(1, 5, width_ratios=(2, 1, 1, 1, 1))
        for name in curves[updates]:
            first.loglog(list(curves), [errors[name] for errors in curves.values()], label=name)
        first.set(xlabel="updates", ylabel="relative error")
        first.legend(fontsize="small")
        maps = {
            "reward": _CHEQUERS,
            "exact V": _EXACT @ _CHEQUERS,
            f"F·B(R), rank {_RANK}": model.low_rank_values,
            "F·B(R) + v": model.values,
        }
        for axes, (title, values) in zip(others, maps.items(), strict=True):
            axes.imshow(_WORLD.picture(values), cmap="RdBu_r", vmin=-1.5, vmax=1.5)
            axes.set(title=title, xticks=[], yticks=[])
    return {
        "updates": updates,
        "batch_size": _BATCH,
        "commonest_over_rarest_state": _RHO.max() / _RHO.min(),
        "error": over_seeds([curves[updates] for curves, _ in runs]),
    }


def _learn(updates: int, rng: np.random.Generator) -> tuple[dict[int, Figures], MixedModel]:
    root = _RHO**0.5
    left, singular, right = np.linalg.svd(root[:, None] * _EXACT / root)
    best_fit = (left[:, :_RANK] * singular[:_RANK]) @ right[:_RANK] / root[:, None] * root
    densities = {forward_td: np.zeros_like(_EXACT), backward_td: np.zeros_like(_EXACT)}
    model, curves = MixedModel(len(_RHO), _RANK, _DISCOUNT, rng), {}
    marks = set(np.geomspace(1, updates, _POINTS).round())
    for update in range(1, updates + 1):
        sample, rate = Sample.draw(_CHAIN, _RHO, _BATCH, rng), 0.5 / (1 + update / 50)
        for rule, density in densities.items():
            density += rate * rule(density, sample, _DISCOUNT) / np.outer(model.rho, model.rho)
        model.update(sample, _CHEQUERS, rate)
        if update in marks:
            curves[update] = {
                rule.__name__: _error(m * _RHO, _EXACT) for rule, m in densities.items()
            } | {
                "low_rank_against_svd": _error(model.density * _RHO, best_fit),
                "reward_vector": _error(model.reward_vector, _RHO * _CHEQUERS @ model.backward),
                "chequerboard_low_rank": _error(model.low_rank_values, _EXACT @ _CHEQUERS),
                "chequerboard_mixed": _error(model.values, _EXACT @ _CHEQUERS),
            }
    return curves, model


def _error(found: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))
