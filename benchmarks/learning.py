"""Shows that learning does the work.

    python benchmarks/learning.py argmax
    python benchmarks/learning.py shuffle RUN_FOLDER next_joints|velocities OUT.safetensors

`argmax` compares the actor's F·z with the best of many sampled actions. `shuffle` writes a dataset
with that column shuffled, for `zs-robot pretrain --data`.
"""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np

from zs_robot.fb.model_folder import Model
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.policy import view_of
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.tasks.inference import Inference


def actor_against_samples(model: Model, states: int, samples: int) -> dict[str, float]:
    """The actor's F·z, on a scale from the mean sampled action (0) to the best (1)."""
    rng, networks = np.random.default_rng(0), model.networks()
    draw, inference, scores = Generator(model.arm, rng), Inference(networks.backward), []
    for _ in range(states):
        latent = inference.latent(inference.from_goals(draw.goal()[None].astype(np.float32)))
        view = view_of(networks, np.tile(draw.start(), (samples + 1, 1)), latent)
        actions = rng.uniform(-1, 1, view.state.joints.shape).astype(np.float32)
        actions[0] = networks.act(view)[0]
        ours, *others = networks.value(view, actions)
        scores.append((ours - np.mean(others)) / (max(others) - np.mean(others)))
    return {
        "median": float(np.median(scores)),
        "tenth_percentile": float(np.percentile(scores, 10)),
        "at_least_0.9": float(np.mean(np.array(scores) >= 0.9)),
    }


def shuffled(data: Transitions, column: str) -> Transitions:
    """The data with one column, `next_joints` or `velocities`, taken from other transitions."""
    mixed = np.random.default_rng(0).permutation(getattr(data, column))
    return dataclasses.replace(data, **{column: mixed})


if __name__ == "__main__":
    shipped = Model.load("ur5e")
    if sys.argv[1:2] == ["shuffle"]:
        real = Transitions.load(RunFolder(Path(sys.argv[2])).dataset, shipped.arm)
        shuffled(real, sys.argv[3]).save(Path(sys.argv[4]), shipped.arm)
    else:
        print(json.dumps(actor_against_samples(shipped, states=300, samples=1024)))
