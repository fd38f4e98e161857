"""On-policy FB on the walker: one model, zero-shot on the four tasks of the published papers."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from zs_robot.environments.walker import TASKS, Walker, task_rewards
from zs_robot.evaluation.statistics import Figures, bootstrapped
from zs_robot.experiments.experiment import Experiment
from zs_robot.fb.job import ON_POLICY, shipped_recipe
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import play
from zs_robot.fb.pretrain import pretrain
from zs_robot.schema import load_yaml

PUBLISHED = {"stand": 890, "walk": 760, "run": 388, "flip": 578}
"""FB on ExORL's RND data, which is not our data (Touati et al. 2023)."""
LABELLED = 5120
"""The number of states from whose rewards a z is inferred."""


def run(experiment: Experiment) -> Figures:
    """Returns over 25 s in dm_control. Each z is inferred from labelled points of the box ρ."""
    updates, recipe = (
        experiment.updates(quick=2, standard=900, large=9000),
        shipped_recipe("walker"),
    )
    options = {"env": "zs_robot/Walker-v0", "method": ON_POLICY, "recipe": recipe}
    job = experiment.job("fb", updates=updates, **options)
    pretrain(job, partial(experiment.report, "fb"))
    agent = Agent.load(job.out)
    ranges = [one["range"] for one in load_yaml(recipe)["architecture"]["features"].values()]
    lower, upper = np.array(ranges).T
    goals = np.random.default_rng(0).uniform(lower, upper, (LABELLED, len(ranges)))
    vectors = agent.infer(agent.features_of(goals), task_rewards(goals).T)
    results = {
        name: bootstrapped("fb", np.mean, returns(experiment, agent, vectors[task], task))
        | {"published_fb": PUBLISHED[name]}
        for task, name in enumerate(TASKS)
    }
    plot(experiment, results, {"fb": "FB, zero-shot"})
    return {"updates": updates, "transitions": experiment.transitions("fb"), **results}


def returns(experiment: Experiment, agent: Agent, vector: np.ndarray, task: int) -> np.ndarray:
    """The return of each of a few episodes under one z, for one of `TASKS`."""
    count, length = experiment.pick((1, 20), (10, 500))
    policy = partial(agent.choose, task_vectors=np.tile(vector, (count, 1)))
    walkers = [Walker() for _ in range(count)]
    episodes = play(walkers, agent.spaces, policy, length, np.random.default_rng(0))
    return np.array([episode["reward"][:, task].sum() for episode in episodes])


def plot(experiment: Experiment, results: Mapping[str, Figures], labels: dict[str, str]) -> None:
    """Draw the figures of each task that have these labels, beside the published ones."""
    labels = labels | {"published_fb": "published FB, on other data"}
    with experiment.figure(7, 3.5) as figure:
        axes, ticks = figure.subplots(), np.arange(len(TASKS))
        for shift, (key, label) in enumerate(labels.items()):
            axes.bar(ticks + shift / 4, [one[key] for one in results.values()], 0.25, label=label)
        axes.set(xticks=ticks + (len(labels) - 1) / 8, xticklabels=TASKS, ylabel="return")
        axes.legend()
