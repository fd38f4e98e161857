"""The control of the kind `mujoco`, in simulation and with stand-in policies."""

import itertools

import numpy as np
import pytest
from legged import GO2, LEVER, POSES, Loop, peak
from scipy.spatial.transform import Rotation

from zs_robot import Controller, Formula, InputError, MujocoSimulation, Velocity
from zs_robot.kinds.mujoco.driver import DAMPING
from zs_robot.kinds.mujoco.safety import Phase
from zs_robot.kinds.mujoco.sim import Simulation
from zs_robot.kinds.mujoco.statics import Statics


@pytest.fixture
def active():
    loop = Loop(standing=True)
    loop.run(1.5)
    assert loop.filter.phase is Phase.ACTIVE
    return loop


def test_nothing_is_sent_without_both_a_task_and_a_state():
    loop = Loop()
    controller = loop.controller
    assert controller.step(None) is None
    assert controller.status.message == "waiting"
    controller.cancel()
    assert [loop.tick() for _ in range(5)] == [None] * 5
    assert controller.status.message == "idle"
    controller.estop(True)
    with pytest.raises(InputError, match="estop"):
        controller.set_task(POSES["go2"])
    assert loop.tick() is None


def test_a_task_does_not_wait_long_for_a_state_that_can_be_trusted():
    loop = Loop()
    assert [loop.tick(positions=np.zeros(12)) for _ in range(251)] == [None] * 251
    assert "dropped" in loop.controller.status.rejected
    assert [loop.tick() for _ in range(5)] == [None] * 5


@pytest.mark.parametrize("seed", range(3))
def test_it_stands_up_gently_from_where_it_lies(seed):
    loop = Loop(rng=np.random.default_rng(seed), second=seed == 2)
    standing = Statics(GO2).holding_targets(GO2.home)
    loop.policy.output = lambda _: standing
    lying = loop.sim.state().positions
    assert loop.tick(positions=GO2.home) is None  # a false first state is no starting point
    assert loop.tick() is None
    assert loop.tick().positions == pytest.approx(lying, abs=0.04)
    heights = loop.run(3.3)  # it first draws in its sprawled legs
    assert heights[-1] > 0.24
    assert np.abs(np.diff(heights)).max() / GO2.period < 0.4
    loop.run(0.2)
    assert loop.filter.phase is Phase.ACTIVE


def test_a_robot_that_already_stands_does_not_drop():
    loop = Loop(standing=True)
    start = loop.sim.features()["height"]
    assert loop.run(0.6).min() > start - 0.005


@pytest.mark.parametrize("roll", [90, 180])
def test_it_refuses_to_start_on_its_side_or_back_and_stays_so_when_righted(roll):
    loop, orientation = Loop(), Rotation.from_euler("x", roll, degrees=True).as_quat()
    assert [loop.tick(orientation=orientation) for _ in range(3)] == [None] * 3
    assert "back or side" in loop.fault
    assert [loop.tick() for _ in range(5)] == [None] * 5


def test_a_hostile_policy_is_kept_within_the_limits(active):
    rng, previous, checked = np.random.default_rng(0), active.tick().positions, 0
    for tick in range(60):
        if tick % 6 == 0:
            wanted = rng.uniform(-9, 9, 12)
        active.policy.output = lambda _, wanted=wanted: wanted
        state, calls = active.sim.state(), len(active.policy.tasks)
        targets = active.tick().positions
        if targets is None:
            break
        assert (targets >= GO2.lower).all()
        assert (targets <= GO2.upper).all()
        steps = np.abs(targets - previous) / (GO2.speeds * GO2.period)
        assert steps.max() < 1 + 1e-9
        if len(active.policy.tasks) > calls:
            torques = 25 * (targets - state.positions) - 0.5 * state.velocities
            assert (np.abs(torques) < GO2.torques + 1e-9)[steps < 0.999].all()
            checked += 1
        previous = targets
    assert checked > 5


def test_cancel_brakes_from_a_run_and_leaves_it_balancing(active):
    active.controller.set_task(Velocity(2, duration=9))
    active.run(1)
    active.controller.cancel()
    active.policy.tasks.clear()
    active.run(1)
    speeds = np.array([peak(task)["vx"] for task in active.policy.tasks])
    assert speeds[0] > 1.9
    assert np.diff(speeds).min() > -0.1
    assert np.diff(speeds).max() <= 0
    assert active.policy.tasks[-1] is active.encoder.neutral
    assert active.filter.phase is Phase.ACTIVE


def test_braking_does_not_speed_up_a_robot_that_has_only_just_been_told_to_run():
    loop = Loop(standing=True)
    loop.controller.set_task(Velocity(3, duration=9))
    while loop.filter.phase is not Phase.ACTIVE:
        loop.tick()
    loop.policy.tasks.clear()
    loop.run(0.04)
    loop.controller.estop(True)
    loop.run(0.2)
    assert max(peak(task)["vx"] for task in loop.policy.tasks[2:]) < 0.2


def test_a_stop_stands_lies_down_and_only_then_damps(active):
    active.controller.estop(True)
    phases, heights = zip(
        *((active.filter.phase, active.run(0.02)[0]) for _ in range(250)), strict=True
    )
    order = [phase for phase, _ in itertools.groupby(phases)]
    assert order == [Phase.STOPPING, Phase.LYING_DOWN, Phase.DAMPED]
    assert heights[phases.index(Phase.DAMPED)] < 0.12
    assert np.diff(heights).min() / GO2.period > -0.4
    assert active.tick() is DAMPING
    assert active.controller.status.message == "stopped"
    active.controller.estop(False)
    active.controller.resume()
    assert active.tick() is DAMPING
    active.controller.set_task(POSES["go2"])
    assert active.run(2.5)[-1] > 0.22


def test_a_stop_ends_even_if_the_policy_never_calms_down(active):
    shaking = 0.4 * np.eye(12)[2]
    active.policy.output = lambda _: GO2.home + shaking * np.sin(30 * active.sim.time)
    active.run(0.3)
    active.controller.shut_down()
    active.run(3.5)
    assert active.filter.phase is Phase.STOPPING
    with pytest.raises(InputError, match="coming to rest"):
        active.controller.set_task(POSES["go2"])
    active.run(3)
    assert not active.controller.stopping
    assert active.controller.wind_down() == [DAMPING]


def test_a_stop_while_standing_up_lies_down_again():
    loop = Loop()
    height = loop.run(1)[-1]
    loop.controller.estop(True)
    assert loop.run(2.5).max() < height + 0.03
    assert loop.filter.phase is Phase.DAMPED
    assert not loop.policy.tasks


@pytest.mark.parametrize(
    ("false", "cause"),
    [
        ({"stamp": np.nan}, "stale"),
        ({"positions": np.full(12, np.nan)}, "not finite"),
        ({"velocities": np.full(12, np.inf)}, "not finite"),
        ({"velocities": np.zeros(0)}, "lacks"),
        ({"gyro": np.full(3, np.nan)}, "gyro"),
        ({"orientation": None}, "lacks"),
        ({"orientation": np.zeros(4)}, "quaternion"),
        ({"orientation": np.full(4, np.nan)}, "quaternion"),
    ],
)
def test_a_bad_state_damps_at_once_and_latches(active, false, cause):
    assert active.tick(**false) is DAMPING
    assert cause in active.fault
    assert all(active.tick() is DAMPING for _ in range(5))


def test_a_frozen_or_missing_state_damps_and_latches_even_without_a_task(active):
    controller, frozen = active.controller, active.sim.state()
    controller.cancel()
    assert controller.step(None).positions is not None  # one tick may be this process's delay
    commands = [controller.step(frozen) for _ in range(7)]
    assert commands[4] is not DAMPING
    assert commands[6] is DAMPING
    assert "stale" in active.fault
    other = Loop(standing=True)
    other.run(1)
    assert [other.controller.step(None, "imu is stale") for _ in range(2)][1] is DAMPING
    assert "imu is stale" in other.fault


@pytest.mark.parametrize(
    "output", [lambda _: GO2.home * np.nan, lambda _: GO2.home + 1e6, lambda _: 1 / 0]
)
def test_a_bad_output_damps_at_once_and_latches(active, output):
    active.policy.output = output
    assert active.tick() is DAMPING
    assert "policy" in active.fault


def test_a_fall_damps_as_it_passes_the_tilt(active):
    active.sim.push([0, 3])
    active.sim.data.qvel[3] = -8
    for _ in range(50):
        if active.sim.readings().up[0, 2] < np.cos(1.05):
            break
        active.tick()
    assert active.tick() is DAMPING
    assert "fallen over" in active.fault


def test_a_collapse_is_a_fall(active):
    active.policy.output = lambda _: GO2.rest
    active.run(1.5)
    assert active.tick() is DAMPING
    assert "given way" in active.fault


@pytest.mark.parametrize(
    "false",
    [
        {"positions": np.zeros(12)},
        {"positions": GO2.home + 0.3},
        {"velocities": np.full(12, 25.0)},
        {"gyro": np.full(3, 9.0)},
        {"orientation": np.array([1.0, 0, 0, 0])},
    ],
)
def test_one_false_state_moves_no_target_even_if_it_is_read_twice(active, false):
    active.policy.output = lambda x: (
        GO2.home + 0.1 * (x.positions - GO2.home) + 0.01 * (x.velocities + x.gyro[0]) + x.up[2] - 1
    )
    active.run(0.2)
    before, stamp = active.tick().positions, active.sim.time
    for _ in range(2):
        assert (active.tick(stamp=stamp, **false).positions == before).all()
    assert active.tick().positions == pytest.approx(before, abs=0.02)
    assert not active.fault


def test_states_that_stay_impossible_are_a_fault(active):
    commands = [active.tick(positions=np.zeros(12)) for _ in range(7)]
    assert commands[-1] is DAMPING
    assert "contradict" in active.fault


def test_heading_and_the_quaternions_sign_and_length_do_not_reach_the_policy(active):
    seen = []
    active.policy.output = lambda senses: (seen.append(senses.up), GO2.home)[1]
    tilt = Rotation.from_quat(active.sim.state().orientation)
    for yaw, scale in [(0, 1), (np.pi, 1), (1, -1.05)]:
        active.tick(orientation=scale * (Rotation.from_euler("z", yaw) * tilt).as_quat())
    assert len(seen) == 3
    assert np.ptp(seen, axis=0).max() < 1e-9


@pytest.mark.parametrize("ending", ["cancel", "estop", "stale"])
def test_a_fixed_base_moves_slowly_and_then_holds_still(ending):
    loop = Loop(LEVER, speed_scale=0.25)
    loop.policy.output = lambda _: np.array([-1.0])
    start = loop.sim.state().positions
    loop.run(1)
    position = loop.sim.state().positions
    assert -0.5 < position - start < -0.35
    if ending == "cancel":
        loop.controller.cancel()
    elif ending == "estop":
        loop.controller.estop(True)
    else:
        loop.tick(stamp=np.nan)
    loop.run(1)
    assert loop.filter.phase is Phase.HOLDING
    assert loop.tick().positions is not None
    assert loop.sim.state().positions == pytest.approx(position, abs=0.06)


def test_a_reward_that_travels_follows_the_speed_scale_and_ends_unless_it_is_sent_again(active):
    controller = active.controller
    controller.set_task(Formula("vx"))
    controller.settings.speed_scale = 0.25
    active.run(20)
    assert peak(active.policy.tasks[-1])["vx"] == pytest.approx(0.25 * 3.4, abs=0.05)
    controller.set_task(Formula("vx"))
    active.run(29.9)
    assert (controller.status.message, controller.status.task_id) == ("running", 2)
    active.run(1)
    assert controller.status.message == "idle"
    assert controller.status.detail == "standing: the travel time of 30 s is over"
    assert active.policy.tasks[-1] is active.encoder.neutral


def test_a_stream_of_velocities_is_one_task_whose_timeout_ends_no_later_one(active):
    controller = active.controller
    for speed in (0.2, 0.3, 0.4):
        controller.set_task(Velocity(speed))
        active.run(0.48)
        assert (controller.status.message, controller.status.task_id) == ("running", 2)
    active.run(0.04)
    assert "no velocity command" in controller.status.detail
    controller.set_task(Velocity(0.3))
    controller.set_task(POSES["go2"])
    active.run(31)
    assert (controller.status.message, controller.status.task_id) == ("running", 4)


@pytest.mark.parametrize("task", [POSES["go2"], Velocity(-1, duration=9)])
def test_a_change_from_a_run_brakes_first(active, task):
    active.controller.set_task(Velocity(2.5, duration=9))
    active.run(1)
    active.policy.tasks.clear()
    active.controller.set_task(task)
    active.run(1.2)
    speeds = np.array([peak(task)["vx"] for task in active.policy.tasks])
    assert speeds[:45] == pytest.approx(2.45 - 0.05 * np.arange(45), abs=0.03)
    assert active.policy.tasks[-1] is active.controller.target.task_vector


def test_another_rate_than_the_trained_one_is_refused():
    with pytest.raises(InputError, match="50 Hz"):
        Controller.load("go2", rate=100)


def test_no_true_state_is_skipped_in_brisk_motion():
    """A skipped state holds the targets, and that delay once kept a rolled body rocking."""
    controller = Controller.load("go2")
    robot = MujocoSimulation(controller.model.robot, standing=True)
    for text in (
        "-abs(roll - 0.25)",
        "-abs(roll + 0.3)",
        "vx",
        "wz",
        "FL_height",
        "-abs(roll - 0.15)",
    ):
        controller.set_task(Formula(text))
        targets = []
        for _ in range(150):
            robot.command(command := controller.step(robot.state()))
            robot.advance(0.02)
            targets += [command.positions] if command else []
        if text in ("vx", "wz"):
            assert np.abs(np.diff(targets, axis=0)).max(1).min() > 0
        if "roll" in text:
            assert np.abs(robot.state().velocities).max() < 0.5


@pytest.mark.parametrize("seed", [1, 3])
def test_the_shipped_go2_stands_up_level_and_without_a_hop(seed):
    controller, sim = Controller.load("go2"), Simulation(GO2, rng=np.random.default_rng(seed))
    controller.set_task(Formula("-abs(vx)"))
    for tick in range(250):
        sim.command(controller.step(sim.state()))
        sim.advance(GO2.period)
        if tick > 140:
            assert abs(sim.features()["pitch"]) < 0.05
            assert sim.readings().feet[..., 2].max() < 0.005
