"""z alone drives the shipped actors. They are rolled out in their own dynamics models."""

import dataclasses

import numpy as np
import pytest

from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.zones import draw_zone
from zs_robot.kinds.arm.policy import ActorPolicy
from zs_robot.kinds.diff_drive.policy import MobilePolicy
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import point_setpoint


@pytest.fixture(scope="module")
def networks(model):
    return model.networks()


@pytest.fixture(scope="module")
def inference(networks):
    return Inference(networks.backward)


@pytest.fixture(scope="module")
def zones(arm, inference):
    """Zones, and the vector of each."""
    draw, references = Generator(arm, np.random.default_rng(3)), inference.references
    samples = draw.workspace.sample(20_000, draw.rng)
    drawn = [draw_zone(draw, is_ball=number % 2) for number in range(24)]
    vectors = [
        inference.from_task(
            zone.goal, 1 + zone.reward(references) / 1.5, None, samples[zone.contains(samples)]
        )
        for zone in drawn
    ]
    return drawn, np.vstack(vectors)


def roll_out(networks, starts, latent, steps):
    """The observations on the way, at a third of the training period apart."""
    view, states = networks.view(networks.observe(np.float32(starts)), latent), []
    for _ in range(steps):
        view = networks.after(view, networks.act(view) / 3)
        states.append(view.state)
    return states


def test_the_peak_of_z_is_the_goal_however_deep_the_penalty(inference, zones):
    drawn, vectors = zones
    assert inference.latent(vectors).peak == pytest.approx(
        np.array([zone.goal for zone in drawn]), abs=1e-3
    )


def test_tasks_with_one_peak_and_different_z_move_differently(networks, inference, zones):
    drawn, vectors = zones
    goals, starts = np.float32([zone.goal for zone in drawn]), [zone.start for zone in drawn]

    def successes(latent):
        ways = np.stack([state.tool for state in roll_out(networks, starts, latent, 120)], 1)
        clear = [not zone.contains(way).any() for zone, way in zip(drawn, ways, strict=True)]
        return np.mean(clear & (np.linalg.norm(ways[:, -1] - goals, axis=1) < 0.05))

    plain = successes(inference.latent(inference.from_goals(goals)))
    assert plain < 0.55
    assert successes(inference.latent(vectors)) > 0.75


def test_z_can_ask_for_the_tools_axis_alone(arm, networks, inference):
    draw = Generator(arm, np.random.default_rng(0))
    starts, poses = [draw.start() for _ in range(24)], [draw.pose() for _ in range(24)]
    vectors = [inference.from_task(pose.position, None, pose.orientation[:, 2]) for pose in poses]
    end = roll_out(networks, starts, inference.latent(np.vstack(vectors)), 150)[-1]
    cosines = (end.orientation * [pose.orientation for pose in poses]).sum(1)
    assert np.median(cosines[:, 2]) > np.cos(np.radians(5))
    assert np.median(cosines[:, 0]) < 0.9


def test_a_wrist_turns_the_long_way_round_rather_than_rest_at_its_limit(home, networks, inference):
    start, beyond = np.float32([[*home[:5], 5.8]]), np.float32([[*home[:5], 7.0]])
    goal = networks.observe(beyond)
    latent = inference.latent(inference.from_goals(goal.tool, goal.orientation))
    end = roll_out(networks, start, latent, 180)[-1]
    assert end.joints[0, 5] == pytest.approx(7 - 2 * np.pi, abs=0.1)


def test_a_base_parks_at_a_pose_beside_it():
    networks = Model.load("turtlebot3").networks()
    inference, poses = Inference(networks.backward), np.zeros((4, 3), np.float32)
    poses[:, 1] = [-0.2, -0.08, 0.08, 0.2]
    goal = networks.observe(poses)
    latent = inference.latent(inference.from_goals(goal.tool, goal.orientation))
    end = roll_out(networks, 0 * poses, latent, 150)[-1]
    assert (abs(end.joints - poses) < [0.05, 0.05, 0.1]).all()


@pytest.mark.parametrize("name", ["ur5e", "turtlebot3"])
def test_a_policy_reads_nothing_of_a_setpoint_but_z(name):
    networks = Model.load(name).networks()
    runtime, inference = Runtime(networks), Inference(networks.backward)
    policy = ActorPolicy(runtime, inference) if name == "ur5e" else MobilePolicy(runtime)
    joints = np.full(6 if name == "ur5e" else 3, -1.0)
    height = 0.3 * (name == "ur5e")
    one, other = (point_setpoint(np.array([0.4, y, height]), inference) for y in (-0.3, 0.3))

    def velocity(setpoint):
        policy.track(setpoint, joints)
        return policy(joints).velocity

    latent = other.latent._replace(task_vector=one.latent.task_vector)
    assert np.array_equal(velocity(dataclasses.replace(other, latent=latent)), velocity(one))
    assert not np.allclose(velocity(other), velocity(one), atol=0.02)
