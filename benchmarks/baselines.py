"""What pretraining buys: `assisted` beside the same controller with no model, and beside mink.

    python benchmarks/baselines.py run               writes results/baselines.json
    python benchmarks/baselines.py tune [EPISODES]   mink's settings, on validation tasks

The tasks are those of `zs-robot eval`, with the number of episodes that docs/results.md has.
"""

import json
import sys
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from mink_baseline import MinkController, Tuning
from tables import RESULTS

from zs_robot.control.settings import Settings
from zs_robot.evaluation.statistics import bootstrapped
from zs_robot.evaluation.suite import Stream, load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation.formulas import FormulaTask
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.evaluation.specialist import RoutePolicy, Specialist
from zs_robot.kinds.arm.evaluation.suite import LONG, ArmSuite
from zs_robot.kinds.arm.evaluation.zones import draw_zone
from zs_robot.kinds.arm.planning.assisted import Assisted
from zs_robot.kinds.arm.planning.devices import CANDIDATES
from zs_robot.kinds.arm.planning.mpc import KinematicRolloutModel
from zs_robot.kinds.diff_drive.planning.assisted import MobileAssisted
from zs_robot.kinds.diff_drive.planning.mpc import SteeringRolloutModel
from zs_robot.tasks.types import Goal
from zs_robot.workers import run_all

TASKS = {
    "ur5e": ("goal", "zone", "formula", "pose", "cup", "tracking", "ball"),
    "so101": ("limits",),
    "turtlebot3": ("goal",),
}
EPISODES = {"ur5e": 100, "so101": 60, "turtlebot3": 60}
MINK = {
    "goal": Tuning(30, 0.1),
    "pose": Tuning(8, 1.0, 0.3),
    "cup": Tuning(8, 0.3, 0.05),
    "tracking": Tuning(100, lead=0.03),
    "ball": Tuning(8, room=0.15, retreat=0.2),
    "limits": Tuning(50, lead=0.001),
}
"""For each task that mink can be given, the best of `TRIALS`."""
TRIALS = {
    "goal": [Tuning(gain, stride) for gain in (8, 30) for stride in (0.1, 1.0)],
    "pose": [Tuning(8, stride, lever) for stride in (0.1, 1.0) for lever in (0.05, 0.3)],
    "cup": [Tuning(8, stride, 0.05, room=room) for stride in (0.05, 0.3) for room in (0.02, 0.06)],
    "tracking": [Tuning(100, lead=lead) for lead in (0, 0.02, 0.03, 0.04)],
    "ball": [Tuning(8, room=room, retreat=v) for room in (0.05, 0.15) for v in (0.2, 0.35)],
    "limits": [Tuning(50, lead=lead) for lead in (0.001, 0.02, 0.04)],
}
TIMED_EPISODES = 6


@dataclass(frozen=True)
class MinkSuite(ArmSuite):
    """The arm's tasks, run by mink."""

    tuning: Tuning = MINK["goal"]

    def _rollout(self, start, obstacles=()):
        return Rollout(MinkController(self.model, self.settings, self.tuning), start, obstacles)


def arm_without_model(pipeline, candidates):
    """An arm's `assisted` mode, with least squares for the actor and the reward for F·z."""
    rollout_model = KinematicRolloutModel(pipeline.scene, pipeline.model.architecture)
    return Assisted(rollout_model, pipeline.scene, pipeline.settings, candidates=candidates)


def base_without_model(pipeline):
    """A base's `assisted` mode, with a steering law for the actor and the reward for F·z."""
    rollout_model = SteeringRolloutModel(pipeline.model)
    return MobileAssisted(rollout_model, pipeline.rolling_window, pipeline.settings)


def tick_time(suite):
    """The mean CPU seconds of an arm's ticks in the first 0.5 s of the way to a goal."""
    total, ticks = 0.0, round(suite.settings.rate / 2)
    for number in range(TIMED_EPISODES):
        draw = Generator(suite.model.arm, np.random.default_rng(number))
        rollout = suite._rollout(draw.start())
        rollout.start(Goal(draw.goal()))
        rollout.run(0.05)  # which may compile the networks
        began = time.process_time()
        rollout.run(ticks / suite.settings.rate)
        total += time.process_time() - began
    return total / (TIMED_EPISODES * ticks)


def at_equal_time(suite):
    """The suite without the model, and with as many candidates as make its tick no quicker."""
    allowed, candidates = tick_time(suite), CANDIDATES["cpu"]
    while True:
        rival = replace(suite, policy=partial(arm_without_model, candidates=candidates))
        if (taken := tick_time(rival)) >= allowed:
            return rival, {"assisted_s": allowed, "no_model_s": taken, "candidates": candidates}
        candidates = round(1.25 * candidates)


def specialist_return(suite, task, number):
    """The return of a planner that knows the reward, on a zone or a formula."""
    draw = Generator(suite.model.arm, suite.rng(task, number))
    if task == "zone":
        zone = draw_zone(draw, is_ball=number % 2 == 1)
        start, ends = zone.start, draw.postures(zone.start, zone.goal)
        wider = zone._replace(half_size=zone.half_size + 0.03)  # the follower cuts corners
        specialist = Specialist(draw.scene, lambda state: wider.reward(state.tool), start, LONG)
    else:
        formula = FormulaTask(draw, number)
        start, ends = formula.start, formula.ends
        specialist = Specialist(draw.scene, formula.reward, start, LONG)
    rollouts = (suite.drive(RoutePolicy(route), start, LONG) for route in specialist.routes(ends))
    if task == "zone":
        return max(zone.earned(np.array(rollout.tools)) for rollout in rollouts)
    return max(formula.gains(rollout.features()).mean() for rollout in rollouts)


def losses(suite, task, ours, theirs):
    """The return lost against the best known for each episode. No episode loses more than 1."""
    jobs = [(task, number) for number in range(len(ours))]
    best = np.max([ours, theirs, list(run_all(partial(specialist_return, suite), jobs))], axis=0)
    with_model, without = ((best - returns).clip(max=1) for returns in (ours, theirs))
    rows = np.arange(len(best))
    return (
        bootstrapped("assisted", np.mean, with_model)
        | bootstrapped("no_model", np.mean, without)
        | bootstrapped("ratio", lambda rows: with_model[rows].sum() / without[rows].sum(), rows)
    )


def compare(name, seed=0):
    """The scores of one robot's baselines."""
    suite = load_suite(Model.load(name), "assisted", seed=seed)
    counts, result = suite.plan(EPISODES[name], TASKS[name]), {}
    if isinstance(suite, ArmSuite):
        rival, result["tick"] = at_equal_time(suite)
        mink, result["mink"] = MinkSuite(suite.model, suite.settings, seed=seed), {}
        result["tick"]["mink_s"] = tick_time(mink)
        for task in counts.keys() & MINK.keys():
            columns = replace(mink, tuning=MINK[task]).measure({task: counts[task]})[task]
            result["mink"][task] = mink.figures(task, columns)
    else:
        rival = replace(suite, policy=base_without_model)
    theirs = rival.measure(counts)
    ours = suite.measure({task: counts[task] for task in ("zone", "formula") if task in counts})
    result["return_lost"] = {
        task: losses(suite, task, ours[task]["return"], theirs[task]["return"]) for task in ours
    }
    return result | {"no_model": rival.score(theirs)}


def run():
    """Store the scores of every robot's baselines."""
    results = {name: compare(name) for name in TASKS}
    (RESULTS / "baselines.json").write_text(json.dumps(results, sort_keys=True) + "\n")


def tune(episodes="10"):
    """Print mink's scores with each of `TRIALS`."""
    for task, tunings in TRIALS.items():
        model = Model.load("so101" if task == "limits" else "ur5e")
        for tuning in tunings:
            settings = Settings().for_robot(model.robot)
            suite = MinkSuite(model, settings, Stream.VALIDATION, tuning=tuning)
            print(tuning, json.dumps(suite.score(suite.measure({task: int(episodes)}))[task]))


if __name__ == "__main__":
    {"run": run, "tune": tune}[sys.argv[1]](*sys.argv[2:])
