import numpy as np
import pytest
from safety import attack, share_unchanged

from zs_robot import Controller, Goal, InputError, Obstacle
from zs_robot.control.settings import Settings
from zs_robot.reaching.control.policy import VelocityCommand

FAR = Goal([-0.2, -0.6, 0.4])


def moving(new_run, **settings):
    run = new_run(**settings)
    run.controller.set_task(FAR)
    run.run(0.5)
    return run


def test_hostile_policies_approach_every_limit_and_pass_none():
    outcomes = [attack(seed) for seed in range(10)]
    shares = {name: max(outcome[name] for outcome in outcomes) for name in outcomes[0]}
    assert shares.pop("contact") == 0
    del shares["ticks"]
    assert {name: share for name, share in shares.items() if not 0.5 < share < 1 + 1e-9} == {}


def test_safe_commands_pass_unchanged():
    assert share_unchanged(seed=1, count=10) >= 0.99


@pytest.mark.parametrize("cause", ["estop", "stale", "nan"])
def test_braking_begins_in_the_next_tick_and_the_stop_latches(new_run, cause):
    run = moving(new_run)
    controller, joints = run.controller, run.simulation.positions
    before = [controller.step(joints), controller.step(joints)]
    controller.estop(cause == "estop")
    state = {"estop": joints, "stale": None, "nan": joints * np.nan}[cause]
    targets = np.array([*before, *(controller.step(state) for _ in range(30))])
    steps = np.linalg.norm(np.diff(targets, axis=0), axis=1)
    assert steps[2] < steps[1] < steps[0]
    assert steps[-1] == 0
    assert controller.status.message == ("stopped" if cause == "estop" else "fault")
    with pytest.raises(InputError, match="no task is taken"):
        controller.set_task(FAR)


def test_estop_needs_false_and_then_resume_and_the_task_is_gone(new_run):
    run = moving(new_run)
    run.controller.estop(True)
    with pytest.raises(InputError, match="estop is true"):
        run.controller.resume()
    run.controller.estop(False)
    run.run(1)
    assert run.controller.status.message == "stopped"
    run.controller.resume()
    assert np.ptp(run.run(1), axis=0).max() < 1e-6
    assert run.controller.status.message == "idle"


def test_an_output_that_is_not_finite_is_a_fault(model, home):
    class Broken:
        activity = ""

        def track(self, setpoint, joints):
            return setpoint.points[0]

        def __call__(self, joints):
            return VelocityCommand(joints * np.nan)

    controller = Controller(model, Settings(), lambda _: Broken())
    controller.set_task(FAR)
    assert all(controller.step(home) is None for _ in range(20))
    assert (controller.status.message, "not finite" in controller.status.detail) == ("fault", True)


@pytest.mark.parametrize(
    ("start", "cause"),
    [([0, 0.6, 0, 0, 0, 0], "table"), ([7, -1.5, 1.5, 0, 0, 0], "shoulder_pan_joint")],
)
def test_a_start_that_cannot_be_served_is_named_and_nothing_moves(start, cause):
    controller = Controller.load("ur5e")
    controller.set_task(FAR)
    assert [controller.step(start) for _ in range(3)] == [None] * 3
    assert controller.status.message == "blocked"
    assert cause in controller.status.detail


def test_a_task_waits_a_little_for_the_first_state_and_no_longer(home):
    for ticks, runs in ((100, True), (600, False)):
        controller = Controller.load("ur5e")
        controller.set_task(FAR)
        assert not any(controller.step(None) is not None for _ in range(ticks))
        assert controller.status.message == "waiting"
        assert any(controller.step(home) is not None for _ in range(20)) == runs


def test_speed_scale_changes_live(new_run):
    run = moving(new_run)
    run.controller.settings.speed_scale = 0.1
    run.run(0.4)
    assert 0.02 < np.linalg.norm(np.diff(run.run(1), axis=0), axis=1).max() * 100 < 0.1


def test_refused_obstacles_stop_the_arm_until_good_ones_come(new_run):
    controller = moving(new_run).controller
    with pytest.raises(InputError, match="more than 256"):
        controller.set_obstacles([Obstacle("box", (2, 2, 2), (1, 1, 1))] * 300)
    with pytest.raises(InputError, match="send good obstacles"):
        controller.resume()
    controller.set_obstacles([])
    assert controller.resume()
