"""Sampling MPC on a legged robot's suite of rewards, given the simulator and one core in real time.

    python benchmarks/legged_mpc.py [--model go2] [--rounds 2] [--out FILE]

It runs MPPI behind the safety filter, in the episodes of `zs-robot eval --tasks reward`. It knows
the true state, dynamics and formula. Its cost also has pretraining's cost of style, with the gait
clock, and the distance from the formula's best point. The number of samples adapts so that a plan
takes one control period of CPU time, and the simulation waits for it.
Its settings were chosen on two formulas outside the suite.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import json
import time
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
from mujoco.rollout import Rollout
from stopwatch import processor

from zs_robot import Controller
from zs_robot.control.settings import Settings
from zs_robot.evaluation.specialists import reward_figures
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.batch import quick_model
from zs_robot.kinds.mujoco.evaluation.rollout import MujocoRollout
from zs_robot.kinds.mujoco.evaluation.suite import MujocoSuite
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.policy import ActorPolicy
from zs_robot.kinds.mujoco.robot import FLOOR
from zs_robot.kinds.mujoco.statics import Statics
from zs_robot.kinds.mujoco.style import StyleCost, foot_actions

HORIZON, KNOTS, SUBSTEPS = 14, 4, 2  # control periods; of the noise; in a period
NOISE, TEMPERATURE = 0.18, 0.2  # rad; of the returns' spread
REWARD, DISTANCE, STYLE = 2.0, 8.0, 0.3  # weights; the distance is in shares of the ranges


class MPPI:
    """Plans offsets from targets that bear the robot's weight and swing its feet with the clock."""

    def __init__(self, pipeline):
        self._pipeline, robot = pipeline, pipeline.robot
        self._robot, self._rng, self.samples = robot, np.random.default_rng(0), 80.0
        self._standing_up = ActorPolicy(robot, pipeline.model.networks())
        self._clock, self._style = Observer(robot, 1), StyleCost(robot)
        self._holding = Statics(robot).holding_targets(robot.home)
        self._lifting = ACTION_SCALE * foot_actions(robot)[0]
        knots, steps = np.linspace(0, HORIZON - 1, KNOTS), np.arange(HORIZON)
        self._spline = np.array([np.interp(steps, knots, row) for row in np.eye(KNOTS)]).T
        self._plan, self._rollout = np.zeros((HORIZON, len(robot.home))), Rollout(nthread=0)
        self._task_vector, self.laps = None, []

    def attach(self, simulation):
        """Plan in a copy of this simulation, simplified for speed as in training."""
        self._simulation, self._model = simulation, quick_model(self._robot)
        true, model = simulation.model, self._model
        for name in (
            "body_mass",
            "body_ipos",
            "dof_frictionloss",
            "actuator_gainprm",
            "actuator_biasprm",
        ):
            getattr(model, name)[:] = getattr(true, name)
        for name in (FLOOR, *self._robot.description.feet):
            geom = model.geom(name)
            geom.friction, geom.solref = true.geom(name).friction, true.geom(name).solref
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self._model.opt.timestep = self._robot.period / SUBSTEPS
        self._data = mujoco.MjData(self._model)

    def reset(self):
        """Forget the history of observations."""
        self._standing_up.reset()

    def __call__(self, senses, targets, task_vector):
        """The first targets of the improved plan. The model's actor stands the robot up."""
        robot, encoder, began = self._robot, self._pipeline.encoder, time.process_time()
        if task_vector is encoder.neutral:
            return self._standing_up(senses, targets, task_vector)
        if task_vector is not self._task_vector:
            self._task_vector, self._best = (
                task_vector,
                np.array([*encoder.peak(task_vector).values()]),
            )
            self._clock.set_peaks(self._best[None])
        phase = self._clock.phase[0]
        self._clock(*(np.array([part]) for part in (*senses, targets)))
        phases = phase + (self._clock.phase[0] - phase) * np.arange(1, 1 + HORIZON)
        count = max(4, round(self.samples))
        clock = SimpleNamespace(phase=np.tile(phases, count), amplitude=self._clock.amplitude)
        prior = self._holding + self._style.swing_heights(clock)[:HORIZON] @ self._lifting
        noise = self._spline @ self._rng.normal(0, NOISE, (count, KNOTS, len(targets)))
        noise[0] = 0
        returns = self._returns(
            (prior + self._plan + noise).clip(robot.lower, robot.upper), np.array(targets), clock
        )
        weights = np.exp((returns - returns.max()) / (TEMPERATURE * returns.std() + 1e-9))
        plan = self._plan + np.tensordot(weights / weights.sum(), noise, 1)
        self._plan = np.vstack([plan[1:], 0.7 * plan[-1:]])
        self.laps.append(time.process_time() - began)
        self.samples *= (robot.period / self.laps[-1]) ** 0.3
        return prior[0] + plan[0]

    def _returns(self, plans, last, clock):
        robot, data, count = self._robot, self._simulation.data, len(plans)
        sent = np.concatenate([np.broadcast_to(last, (count, 1, len(last))), plans], 1)
        late = round(self._simulation.delay / self._model.opt.timestep)
        controls = sent.repeat(SUBSTEPS, 1)[:, SUBSTEPS - late :][:, : SUBSTEPS * HORIZON]
        state = np.r_[0, data.qpos, data.qvel]
        states, sensors = (
            part[:, SUBSTEPS - 1 :: SUBSTEPS].reshape(count * HORIZON, -1)
            for part in self._rollout.rollout(self._model, self._data, state, controls)
        )
        qpos, qvel = np.split(states[:, 1:], [self._model.nq], 1)
        after = robot.read(qpos, qvel, sensors)
        feet = np.roll(after.feet, 1, 0)
        feet[::HORIZON] = self._simulation.readings().feet
        now, previous = (part.reshape(len(qpos), -1) for part in (plans, sent[:, :-1]))
        before = after._replace(feet=feet)
        style = self._style(before, after, qpos[:, 2], now, previous, clock)
        formula, features = self._pipeline.target.source, robot.features
        rewards = formula(dict(zip(robot.feature_names, after.features.T, strict=True)))
        scales = [
            (f.name in formula.names or f.neutral is not None) / (f.upper - f.lower)
            for f in features
        ]
        distances = np.linalg.norm((after.features - self._best) * scales, axis=1)
        gains = REWARD * rewards - DISTANCE * distances - STYLE * style
        return gains.reshape(count, HORIZON).mean(1)


class MPCSuite(MujocoSuite):
    """The suite with MPPI in place of the actor. `planners` has one for each episode."""

    planners: list[MPPI] = []  # noqa: RUF012

    def rollout(self, rng):
        """A new controller, and a simulation that its planner can read."""

        def planner(pipeline):
            self.planners.append(MPPI(pipeline))
            return self.planners[-1]

        rollout = MujocoRollout(Controller(self.model, self.settings, planner), rng, self.second)
        self.planners[-1].attach(rollout.simulation)
        return rollout


def main() -> None:
    """Measure, print, and write the file."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="go2")
    parser.add_argument("--rounds", type=int, default=2, help="episodes of each formula")
    parser.add_argument("--out", type=Path, help="by default, benchmarks/results/ROBOT-mpc.json")
    options = parser.parse_args()
    model = Model.load(options.model)
    settings = Settings(mode="policy").for_robot(model.robot)
    suite, planned, outcomes = MujocoSuite(model, settings), MPCSuite(model, settings), []
    for number in range(options.rounds * len(suite.formulas)):
        outcomes.append(suite.outcome("reward", number) | {"reward": planned.own_return(number)})
        print(number, outcomes[-1]["reward"], flush=True)
    columns = {name: np.array([one[name] for one in outcomes]) for name in outcomes[0]}
    figures = reward_figures(model.robot, suite.formulas, columns)
    result = {
        "processor": processor(),
        "episodes": len(outcomes),
        "samples": np.mean([planner.samples for planner in planned.planners]),
        "plan_s": np.mean([lap for planner in planned.planners for lap in planner.laps]),
        "score": figures["score"],
        "returns": {name: one["reward"] for name, one in figures["by_formula"].items()},
    }
    out = options.out or Path(__file__).parent / f"results/{model.robot.description.name}-mpc.json"
    out.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main()
