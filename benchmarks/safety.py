"""Attacks the safety filter with hostile policies, and checks that it leaves safe ones alone.

    python benchmarks/safety.py [TICKS]

Each tick is five MuJoCo steps. A share is the greatest use made of a limit: above 1 breaks it.
"""

import json
import sys
from collections.abc import Iterator

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.safety import FaultError, SafetyFilter
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.reaching.workspace import Box
from zs_robot.workers import run_all

EPISODE, PAUSE = 2000, 100  # ticks; at the end of each episode, the arm stands still or crawls
CRAWL = 0.005  # rad ahead of the joints, for the servos of an arm that crawls
BOX = Box(lower=(-0.7, -0.6, 0.08), upper=(0.6, 0.75, 0.9))


def boxed_arm() -> Arm:
    """The UR5e, with a workspace box that it can reach on every side."""
    arm = Arm.load("ur5e")
    workspace = arm.description.workspace.model_copy(update={"box": BOX})
    return Arm(arm.description.model_copy(update={"workspace": workspace}), arm.mjcf)


def hostile_velocities(scene: Scene, simulation: Simulation, rng) -> Iterator[np.ndarray]:
    """Spells of noise, of shaking, and of charging at a gap, a place or a joint's limit."""
    while True:
        kind, size = rng.integers(6), rng.choice([1.0, 3.0, 1e6])
        fixed, place = rng.normal(size=6), rng.uniform(-1.2, 1.2, 3)
        if scene.obstacles and rng.random() < 0.5:
            place = np.array(scene.obstacles[0].position)
        for tick in range(rng.integers(10, 250)):
            posed = scene.wide.place(simulation.positions)
            distances, rates = posed.gaps()
            reachable = distances / (np.linalg.norm(rates, axis=1) + 1e-9)
            choices = (
                rng.normal(size=6),
                fixed,
                fixed * (-1) ** (tick // (1 + int(abs(fixed[0]) * 10))),
                -rates[reachable.argmin()] * 10,
                posed.tool_jacobian()[:3].T @ (place - posed.tool()) * 10,
                np.sign(simulation.positions) * (fixed > 0),
            )
            yield size * choices[kind]


def attack(seed: int, ticks: int = EPISODE) -> dict[str, float]:
    """One episode among obstacles. All is judged from the targets and from MuJoCo."""
    arm, rng = boxed_arm(), np.random.default_rng(seed)
    limits, scene, draw = arm.description.limits, Scene(arm), Generator(arm, rng)
    settings = Settings(rate=100, speed_scale=rng.choice([1, 1, 0.25]))
    scene.set_obstacles([draw.solid(draw.goal()) for _ in range(rng.integers(0, 4))])
    while scene.close.place(start := draw.start()).clearance() < limits.clearance:
        pass
    safety, simulation = SafetyFilter(scene, settings), Simulation(arm, start, scene.obstacles)
    targets, measured = [start] * 3, [start] * 3
    velocities, faulted = hostile_velocities(scene, simulation, rng), False
    for tick in range(ticks):
        joints = simulation.positions
        try:
            target = safety.stop(joints) if faulted else safety.move(joints, next(velocities))
        except FaultError:
            target, faulted = safety.stop(joints), True
        if target is None:
            break
        measured.append(joints)
        targets.append(target)
        crawl = joints + (target - joints).clip(-CRAWL, CRAWL) if seed % 2 else None
        simulation.command(target if tick < ticks - PAUSE else crawl)
        simulation.advance(1 / settings.rate)

    def peak(order: int) -> float:
        return np.abs(np.diff(targets, order, axis=0)).max() * settings.rate**order

    tools = np.array([scene.bare.place(target).tool() for target in targets])
    tool_speed = np.linalg.norm(np.diff(tools, axis=0), axis=1).max() * settings.rate
    centre, half = np.add(BOX.upper, BOX.lower) / 2, np.subtract(BOX.upper, BOX.lower) / 2
    clearance = min(scene.close.place(target).clearance() for target in targets)
    return {
        "joint_range": np.abs(np.vstack([targets, measured]) / arm.upper).max(),
        "joint_speed": peak(1) / (settings.speed_scale * limits.joint_speed),
        "joint_acceleration": peak(2) / limits.joint_acceleration,
        "joint_jerk": peak(3) / limits.joint_jerk,
        "tool_speed": tool_speed / (settings.speed_scale * limits.tool_speed),
        "box": (np.abs(tools - centre) / half).max(),
        "clearance": limits.clearance / max(clearance, 1e-9),
        "max_lead": np.abs(np.subtract(targets, measured)).max() / limits.max_lead,
        "ticks": len(targets) - 3,
        "contact": float(simulation.touched),
    }


def share_unchanged(seed: int, count: int) -> float:
    """Of the commands of `count` random smooth moves that keep every limit, those let through."""
    arm, rng, settings = boxed_arm(), np.random.default_rng(seed), Settings(rate=100)
    limits, scene, draw = arm.description.limits, Scene(arm), Generator(arm, rng)
    times, passed = np.arange(200)[:, None] / settings.rate, []
    while len(passed) < count:
        start = draw.start()
        velocities = rng.uniform(-1.4, 1.4, 6) * np.sin(rng.uniform(0.5, 4, 6) * times) ** 3
        path = start + velocities.cumsum(0) / settings.rate
        tool_steps = np.linalg.norm(np.diff(scene.observe(path).tool, axis=0), axis=1)
        if (
            np.abs(path / arm.upper).max() < 0.99
            and tool_steps.max() * settings.rate < 0.9 * limits.tool_speed
            and all(scene.close.place(pose).clearance() >= limits.standoff for pose in path)
        ):
            safety, simulation = SafetyFilter(scene, settings), Simulation(arm, start)
            targets = [start]
            for velocity in velocities:
                targets.append(safety.move(simulation.positions, velocity))
                simulation.command(targets[-1])
                simulation.advance(1 / settings.rate)
            changes = np.diff(targets, axis=0) * settings.rate - velocities
            passed.append(np.abs(changes).max(1) < 1e-9)
    return float(np.mean(passed))


if __name__ == "__main__":
    episodes = int(sys.argv[1] if sys.argv[1:] else 1_000_000) // EPISODE
    outcomes = list(run_all(attack, [(seed,) for seed in range(episodes)]))
    ticks = sum(outcome.pop("ticks") for outcome in outcomes)
    shares = {name: max(outcome[name] for outcome in outcomes) for name in outcomes[0]}
    unchanged = share_unchanged(0, max(20, episodes // 2))
    print(json.dumps({"ticks": ticks, "shares": shares, "unchanged": unchanged}))
