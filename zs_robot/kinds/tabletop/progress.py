"""Whether a task about the object is running, reached or blocked."""

import math

import numpy as np

from zs_robot.control.status import Phase
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.kinds.tabletop.tracking import ObjectEstimator

TOLERANCE = (0.005, math.radians(2.5))
"""The estimate's error at which a task is done, in m and rad."""
_EASING = (3.0, 6.0, 12.0), (1.0, 1.4, 1.7)  # s without the object moving, and factors on that
_KEPT = 1.9  # times that tolerance, within which a task stays done
_LET_GO = 0.001  # m between the fingers and the object
_MOVED, _GAIN = 0.01, 0.002  # m of the object's motion; and of progress
_STUCK, _FRUITLESS = 25.0, 60.0  # s at full speed: without that motion, and without that progress
_ROLLING, _DISPUTE = 1.0, 3.0  # s that a pose may take to settle: a free object's, a held one's
_SUNK = 0.015  # m under the resting height
_FALLEN, _BEYOND = 0.03, 0.07  # m below the table; m outside the area, for a gripper of full size


class ObjectProgress:
    """The progress of one task. A reached task runs again if the object is moved away."""

    def __init__(self, robot: TabletopRobot, estimator: ObjectEstimator) -> None:
        self._robot, self._estimator = robot, estimator
        self.phase: Phase = "running"
        self.detail = ""
        self.ended = False
        """Whether the phase is final."""
        self.arrived = False
        """Whether the object is where it should be, though perhaps moving or still held."""
        self.finished = False
        """Whether it has also been let go, if it is on the table, so that the arm should hold."""
        self.restart()

    def restart(self) -> None:
        """Forget the progress so far, because the object or its goal has been moved."""
        self.still_for = 0.0
        """The seconds, at full speed, since the object last moved."""
        self._anchor = np.full(4, np.inf)
        self._least, self._since_progress = math.inf, 0.0

    @property
    def stalled(self) -> bool:
        """Whether the task is to be given up."""
        return self.still_for > _STUCK or self._since_progress > _FRUITLESS

    def end(self, phase: Phase, detail: str) -> None:
        """Make that phase final."""
        self.phase, self.detail, self.ended = phase, detail, True

    def update(self, task: ObjectTask, gap: float, seconds: float) -> None:
        """Judge the estimate. `gap` is the fingers' distance from the object, in metres."""
        estimator, pose = self._estimator, self._estimator.pose
        assert pose is not None
        if not estimator.settled:
            self.phase, self.arrived, self.finished = "running", False, False
            return self.restart()
        easing = np.interp(self.still_for, *_EASING)
        factor = _KEPT if self.phase == "reached" else float(easing)
        self.arrived = task.is_done(pose, (factor * TOLERANCE[0], factor * TOLERANCE[1]))
        in_hand = (
            estimator.held
            if task.in_air
            else gap > _LET_GO or (self.finished and not estimator.held)
        )
        self.finished = self.arrived and in_hand
        upright = estimator.standing if task.in_air else not estimator.tipped
        if self.finished and ((upright and estimator.at_rest) or self.phase == "reached"):
            self.phase = "reached"
            return self.restart()
        self.phase = "running"
        return self._watch_for_stall(task, pose, seconds)

    def _watch_for_stall(self, task: ObjectTask, pose: np.ndarray, seconds: float) -> None:
        levers = np.array([1, 1, 1, 2 * self._robot.object_half_size[:2].max()])
        self.still_for, self._since_progress = (
            self.still_for + seconds,
            self._since_progress + seconds,
        )
        if np.abs((pose - self._anchor) * levers).max() > _MOVED * self._robot.scale:
            self._anchor, self.still_for = pose, 0.0
        if (error := math.hypot(*task.error(pose) * levers)) < self._least - _GAIN:
            self._least, self._since_progress = error, 0.0


def loss_of(robot: TabletopRobot, estimator: ObjectEstimator, stale: bool) -> str:
    """Why no task can be done with the object where the tracker last saw it, or else ""."""
    pose = estimator.sample
    assert pose is not None
    disputed = estimator.held and estimator.unsettled_for > _DISPUTE
    judged = stale or estimator.settled or estimator.unsettled_for > _ROLLING
    if not disputed and (estimator.held or not judged):
        return ""
    place = ", ".join(f"{value:.3f}" for value in pose[:3])
    if disputed:
        return f"the gripper holds the object, but the tracker has it at ({place})"
    if pose[2] < robot.table_height - _FALLEN:
        return f"the object has fallen off the table: it is at ({place})"
    if estimator.lift < -_SUNK and estimator.at_rest:
        return f"the tracker has the object {-estimator.lift:.3f} m too low for the table"
    if outside(robot, pose) > _BEYOND * robot.scale:
        return f"the object is out of reach: it is at ({place})"
    return "" if estimator.standing else "the object has fallen over: stand it up"


def outside(robot: TabletopRobot, pose: np.ndarray) -> float:
    """The distance of a pose from the features' ranges, along the worst axis. Negative inside."""
    x, y, z, _ = robot.features
    return float(
        max(
            x.lower - pose[0],
            pose[0] - x.upper,
            y.lower - pose[1],
            pose[1] - y.upper,
            pose[2] - z.upper,
        )
    )
