"""False joint states, and arms that follow late or not at all."""

from collections import deque

import numpy as np
import pytest

from zs_robot import Goal
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model

FAR = Goal([-0.2, -0.6, 0.4])
GLITCHES = {
    "zeros": lambda joints: 0 * joints,
    "one joint": lambda joints: joints + 0.15 * np.eye(6)[2],
    "slight": lambda joints: joints + 0.04,
    "huge": lambda joints: joints + 1e9,
}


class Servos:
    """First-order servos behind a driver. Times are in ticks, and `backlash` and `sag` in rad."""

    def __init__(self, model, delay=0, every=1, lag=3, noise=0.0, backlash=0.0, sag=0.0):
        self.controller = Controller(model, Settings().for_robot(model.robot))
        self.joints = np.array(model.arm.description.home)
        self.targets, self.following = [self.joints + sag], True
        self._states = deque([self.joints] * (delay + 1), maxlen=delay + 1)
        self._every, self._lag, self._noise, self._tick = every, lag, noise, 0
        self._backlash, self._sag, self._rng = backlash, sag, np.random.default_rng(0)

    def run(self, ticks, glitch=lambda joints: joints):
        for _ in range(ticks):
            if self._tick % self._every == 0:
                self._state = self._states[0] + self._rng.normal(0, self._noise, len(self.joints))
            self._tick += 1
            if (target := self.controller.step(glitch(self._state))) is not None:
                self.targets.append(target)
            if self.following:
                error = self.targets[-1] - self._sag - self.joints
                error -= error.clip(-self._backlash, self._backlash)
                self.joints = self.joints + error / self._lag
            self._states.append(self.joints)
        return self.controller.status

    def nearby_goal(self, distance):
        return Goal(
            self.controller.pipeline.scene.bare.place(self.joints).tool()
            + np.array([0, distance, 0])
        )

    def assert_smooth(self):
        targets = np.array([self.targets[0]] * 2 + self.targets)
        assert np.abs(np.diff(targets, axis=0)).max() <= 0.015
        assert np.abs(np.diff(targets, 2, axis=0)).max() <= 8e-4 + 1e-9


@pytest.mark.parametrize("glitch", GLITCHES.values(), ids=GLITCHES)
@pytest.mark.parametrize(("idle", "before", "after"), [(0, 0, 1), (20, 0, 1), (20, 30, 30)])
def test_a_false_state_at_the_start_only_delays_it(model, glitch, idle, before, after):
    arm = Servos(model)
    arm.run(idle)
    arm.run(before, glitch)
    arm.controller.set_task(FAR)
    arm.run(after, glitch)
    arm.run(40)
    arm.assert_smooth()
    if idle or glitch is not GLITCHES["huge"]:  # a first pose that is out of range ends the task
        assert np.abs(arm.joints - arm.targets[0]).max() > 0.1


@pytest.mark.parametrize("glitch", ["zeros", "one joint"])
@pytest.mark.parametrize("when", [5, 25, 45, 52, 60, 90])
def test_a_false_state_on_the_way_to_rest_or_after_resume_moves_no_target(model, glitch, when):
    arm = Servos(model)
    arm.controller.set_task(FAR)
    arm.run(50)
    arm.controller.fault("a test")
    arm.run(when)
    arm.run(8, GLITCHES[glitch])
    assert when < 25 or np.ptp(arm.targets[70:], axis=0).max() == 0
    arm.controller.resume()
    arm.controller.set_task(FAR)
    arm.run(3, GLITCHES[glitch])
    arm.run(30)
    steps = np.abs(np.diff(arm.targets, axis=0))
    assert steps.max() <= 0.015


def test_a_false_state_is_not_where_the_target_is_taken_back_to(model):
    for when in range(20, 60, 6):
        arm = Servos(model)
        arm.following = False
        arm.controller.set_task(FAR)
        arm.run(50)
        arm.controller.cancel()
        arm.run(when)
        arm.run(6, GLITCHES["one joint"])
        arm.run(200)
        arm.assert_smooth()
        assert np.abs(arm.targets[-1] - arm.joints).max() < 0.005


def test_a_second_publisher_never_starts_a_task_and_is_named(model):
    arm = Servos(model)
    arm.controller.set_task(FAR)
    for _ in range(60):
        arm.run(1, GLITCHES["zeros"])
        status = arm.run(9)
    assert (status.message, len(arm.targets)) == ("blocked", 1)
    assert "joint state jumps" in status.detail


def test_an_arm_moved_by_hand_goes_on_from_where_it_is(model):
    arm = Servos(model)
    arm.controller.set_task(FAR)
    arm.run(50)
    arm.controller.cancel()
    arm.run(100)
    arm.joints = arm.joints - 0.5
    arm.targets = [arm.joints]
    arm.run(1)
    arm.controller.set_task(FAR)
    assert "steady" in arm.run(50).detail
    arm.run(80)
    arm.assert_smooth()
    assert len(arm.targets) > 20


@pytest.mark.parametrize("distance", [0.003, 0.02, 0.4])
@pytest.mark.parametrize("earlier", [False, True])
def test_an_arm_that_does_not_follow_is_not_led_far_and_gets_its_target_back(
    model, distance, earlier
):
    arm = Servos(model, noise=1e-4)
    if earlier:
        arm.controller.set_task(arm.nearby_goal(-0.05))
        assert arm.run(200).message == "reached"
    arm.following, arm.targets = False, arm.targets[-1:]
    arm.controller.set_task(arm.nearby_goal(distance))
    status = arm.run(500)
    assert np.abs(arm.targets - arm.joints).max() < 0.1
    assert np.abs(arm.targets[-1] - arm.joints).max() < 0.005
    assert (status.message, "not following" in status.detail) == ("fault", True)
    assert arm.controller.step(arm.joints) is None


def test_an_arm_paused_at_speed_keeps_to_max_lead_and_gets_its_target_back(model):
    arm = Servos(model)
    arm.controller.set_task(FAR)
    arm.run(60)
    arm.following, arm.targets = False, []
    assert "not following" in arm.run(400).detail
    assert 0.1 < np.abs(arm.targets - arm.joints).max() <= 0.25
    assert np.abs(arm.targets[-1] - arm.joints).max() < 0.005


@pytest.mark.parametrize(
    ("robot", "driver"),
    [
        ("ur5e", {"delay": 6, "every": 4, "noise": 1e-4}),
        ("so101", {"delay": 2, "every": 2, "noise": 0.002, "backlash": 0.02, "sag": 0.04}),
    ],
)
def test_a_late_slow_or_soft_arm_raises_no_alarm(robot, driver):
    arm = Servos(Model.load(robot), **driver)
    for distance in (0.02, -0.15, 0.1):
        goal = arm.nearby_goal(distance)
        arm.controller.set_task(goal)
        status = arm.run(250)
        assert status.message != "fault"
        assert status.error_m < 0.01


def test_the_target_of_a_paused_arm_comes_back_before_the_steps_end(model):
    arm = Servos(model)
    arm.following = False
    arm.controller.set_task(FAR)
    arm.run(50)
    arm.targets += arm.controller.wind_down()
    arm.assert_smooth()
    assert np.abs(arm.targets - arm.joints).max() > 0.05
    assert np.abs(arm.targets[-1] - arm.joints).max() < 0.005


def test_a_sagging_arm_goes_on_from_its_last_target(model):
    arm = Servos(model, sag=0.04)
    for number, distance in enumerate((0.05, -0.05)):
        arm.controller.set_task(arm.nearby_goal(distance))
        assert arm.run(200).message == "reached"
        arm.controller.cancel()
        arm.run(200)
        arm.targets = arm.targets if number else arm.targets[-1:]
    arm.assert_smooth()
