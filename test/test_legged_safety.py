"""The safety filter of the kind `mujoco`, in simulation and with stand-in policies."""

import itertools

import numpy as np
import pytest
from legged import GO2, LEVER, Loop, peak
from scipy.spatial.transform import Rotation

from zs_robot.kinds.mujoco.driver import DAMPING
from zs_robot.kinds.mujoco.safety import Phase


@pytest.fixture
def active():
    loop = Loop(standing=True)
    loop.run(1.5)
    assert loop.filter.phase is Phase.ACTIVE
    return loop


def test_nothing_is_sent_without_both_a_task_and_a_state():
    loop = Loop()
    task, loop.task = loop.task, None
    assert [loop.tick() for _ in range(5)] == [None] * 5
    assert loop.filter.tick(loop.sim.time, None, task) is None
    assert loop.filter.state_problem
    assert not loop.filter.latched
    loop.filter.stop("estop")
    loop.task = task
    assert loop.tick() is None
    assert loop.filter.at_rest


@pytest.mark.parametrize("seed", range(3))
def test_it_stands_up_gently_from_where_it_lies(seed):
    loop = Loop(rng=np.random.default_rng(seed), second=seed == 2)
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
    assert "back or side" in loop.filter.latched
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
    active.task = active.encoder.velocity(2, 0, 0, 0).task_vector
    active.run(1)
    active.task = None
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
    loop.task = loop.encoder.velocity(3, 0, 0, 0).task_vector
    while len(loop.policy.tasks) < 2:
        loop.tick()
    loop.filter.stop("estop")
    loop.run(0.2)
    assert max(peak(task)["vx"] for task in loop.policy.tasks[2:]) < 0.2


def test_a_stop_stands_lies_down_and_only_then_damps(active):
    active.filter.stop("estop")
    phases, heights = zip(
        *((active.filter.phase, active.run(0.02)[0]) for _ in range(250)), strict=True
    )
    order = [phase for phase, _ in itertools.groupby(phases)]
    assert order == [Phase.STOPPING, Phase.LYING_DOWN, Phase.DAMPED]
    assert heights[phases.index(Phase.DAMPED)] < 0.12
    assert np.diff(heights).min() / GO2.period > -0.4
    assert active.tick() is DAMPING
    assert active.filter.latched == "estop"
    active.filter.reset()
    assert active.run(2.5)[-1] > 0.22


def test_a_stop_ends_even_if_the_policy_never_calms_down(active):
    shaking = 0.4 * np.eye(12)[2]
    active.policy.output = lambda _: GO2.home + shaking * np.sin(30 * active.sim.time)
    active.run(0.3)
    active.filter.stop("shutdown")
    active.run(3.5)
    assert active.filter.phase is Phase.STOPPING
    active.run(3)
    assert active.filter.at_rest
    assert active.filter.latched == "shutdown"


def test_a_stop_while_standing_up_lies_down_again():
    loop = Loop()
    height = loop.run(1)[-1]
    loop.filter.stop("estop")
    assert loop.run(2.5).max() < height + 0.03
    assert loop.filter.phase is Phase.DAMPED
    assert not loop.policy.tasks


@pytest.mark.parametrize(
    ("false", "cause"),
    [
        ({"stamp": 1.3}, "stale"),
        ({"stamp": 99.0}, "stale"),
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
    assert cause in active.filter.latched
    assert all(active.tick() is DAMPING for _ in range(5))


@pytest.mark.parametrize(
    "output", [lambda _: GO2.home * np.nan, lambda _: GO2.home + 1e6, lambda _: 1 / 0]
)
def test_a_bad_output_damps_at_once_and_latches(active, output):
    active.policy.output = output
    assert active.tick() is DAMPING
    assert "policy" in active.filter.latched


def test_a_fall_damps_as_it_passes_the_tilt(active):
    active.sim.push([0, 3])
    active.sim.data.qvel[3] = -8
    for _ in range(50):
        if active.sim.readings().up[0, 2] < np.cos(1.05):
            break
        active.tick()
    assert active.tick() is DAMPING
    assert "fallen over" in active.filter.latched


def test_a_collapse_is_a_fall(active):
    active.policy.output = lambda _: GO2.rest
    active.run(1.5)
    assert active.tick() is DAMPING
    assert "given way" in active.filter.latched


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
    assert not active.filter.latched


def test_states_that_stay_impossible_are_a_fault(active):
    commands = [active.tick(positions=np.zeros(12)) for _ in range(7)]
    assert commands[-1] is DAMPING
    assert "contradict" in active.filter.latched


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
        loop.task = None
    elif ending == "estop":
        loop.filter.stop("estop")
    else:
        loop.tick(stamp=0.0)
    loop.run(1)
    assert loop.filter.phase is Phase.HOLDING
    assert loop.tick().positions is not None
    assert loop.sim.state().positions == pytest.approx(position, abs=0.06)
