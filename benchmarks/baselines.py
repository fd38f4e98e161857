"""Baselines and ablations for an arm, on the same tasks and behind the same safety filter.

    python benchmarks/baselines.py [EPISODES]

It needs mink: pip install '.[benchmarks]'. For rewards, each is told our best points.
"""

import json
import sys
from functools import partial

import mink
import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.suite import ArmSuite
from zs_robot.kinds.arm.planning.assisted import Assisted
from zs_robot.kinds.arm.planning.mpc import KinematicRolloutModel, LearnedRolloutModel
from zs_robot.kinds.arm.planning.servo import LEVER
from zs_robot.reaching.control.policy import VelocityCommand


class Mink:
    """mink's differential IK, with limits on position and velocity, and collision avoidance."""

    activity = ""
    GAIN = 8.0  # 1/s

    def __init__(self, controller: ArmPipeline) -> None:
        arm, self._controller = controller.model.arm, controller
        description, self._period = arm.description, 1 / controller.settings.rate
        model = arm.compile(obstacles=controller.scene.obstacles)
        self._configuration, self._damping = (
            mink.Configuration(model),
            mink.DampingTask(model, 0.02),
        )
        moving = [g for g in range(model.ngeom) if model.body_weldid[model.geom_bodyid[g]]]
        ends = {(sign >> 16, sign & 0xFFFF) for sign in model.exclude_signature.tolist()}
        pairs = [
            ([first], [second])
            for first in range(model.ngeom)
            for second in moving
            if tuple(sorted(model.geom_bodyid[[first, second]].tolist())) not in ends
        ]
        speeds = dict.fromkeys(description.joints, description.limits.joint_speed)
        self._limits = [
            mink.ConfigurationLimit(model, gain=0.1, min_distance_from_limits=0.02),
            mink.VelocityLimit(model, speeds),
            mink.CollisionAvoidanceLimit(
                model,
                pairs,
                gain=0.1,
                minimum_distance_from_collisions=description.limits.standoff,
                collision_detection_distance=0.2,
            ),
        ]

    def track(self, setpoint, joints: np.ndarray) -> np.ndarray:
        """Aim ahead of a moving goal by what the gain would otherwise lag."""
        target = setpoint.nearest(self._controller.scene.bare.place(joints).tool())
        posed = setpoint.orientation is not None
        self._task = mink.FrameTask(
            self._controller.model.arm.description.tool_frame,
            "site",
            position_cost=1.0,
            orientation_cost=LEVER * posed,
            gain=self.GAIN * self._period,
        )
        self._turn = mink.SO3.from_matrix(setpoint.orientation) if posed else None
        self._target = target + setpoint.velocity / self.GAIN
        return target

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """Solve mink's quadratic program."""
        self._configuration.update(joints)
        frame = self._configuration.get_transform_frame_to_world(self._task.frame_name, "site")
        turn = self._turn or frame.rotation()
        self._task.set_target(mink.SE3.from_rotation_and_translation(turn, self._target))
        tasks = [self._task, self._damping]
        return VelocityCommand(
            mink.solve_ik(self._configuration, tasks, self._period, "daqp", limits=self._limits)
        )


def assisted(controller: ArmPipeline, learned: bool, detours: int) -> Assisted:
    """`assisted` mode, with parts taken out."""
    inference = controller.encoder.inference
    rollout_model = (
        LearnedRolloutModel(controller.runtime, inference)
        if learned
        else KinematicRolloutModel(controller.scene, controller.model.architecture)
    )
    return Assisted(rollout_model, controller.scene, controller.settings, detours)


ROWS = {
    "assisted": partial(assisted, learned=True, detours=4),
    "assisted, no detours": partial(assisted, learned=True, detours=0),
    "no model": partial(assisted, learned=False, detours=4),
    "no model, no detours": partial(assisted, learned=False, detours=0),
    "mink": Mink,
}

if __name__ == "__main__":
    model, count = Model.load("ur5e"), int(sys.argv[1] if sys.argv[1:] else 150)
    suite = ArmSuite(model, Settings())
    counts = suite.plan(count, ("goal", "pose", "obstacle", "path", "return"))
    reference = suite.measure({"reference": counts.pop("reference")})
    for name, policy in ROWS.items():
        suite = ArmSuite(model, Settings(), policy=policy)
        result = suite.score(suite.measure(counts) | reference)
        print(json.dumps({"controller": name} | result), flush=True)
