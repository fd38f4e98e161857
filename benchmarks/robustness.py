"""Goals over a bad link: 40 ms of delay, ±5 ms of jitter, 5% of messages lost, a 3 kg payload.

    python benchmarks/robustness.py [EPISODES]

The delay is that of the round trip. Each way has its own jitter and its own losses.
"""

import heapq
import json
import sys

import numpy as np

from zs_robot import Controller, Goal, Simulation
from zs_robot.evaluation.statistics import share
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.robot import Arm
from zs_robot.workers import run_all

DELAY, JITTER, LOSS = 0.04, 0.005, 0.05
STEP, STEPS_A_TICK, SECONDS = 0.002, 5, 12.0
# Unknown to the arm's gravity compensation, 10 cm beyond the flange.
PAYLOAD = '<body pos="0 0 0.1"><inertial pos="0 0 0" mass="3" diaginertia=".01 .01 .01"/></body>'


class Link:
    """One way of the link. As in DDS, a message that has been overtaken is dropped."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._under_way = rng, []
        self.sent_at, self.latest = -np.inf, None

    def carry(self, now: float, message: np.ndarray | None) -> np.ndarray | None:
        """Send `message`, if there is one, and give the latest that has arrived."""
        if message is not None and self._rng.random() >= LOSS:
            due = now + DELAY / 2 + self._rng.uniform(-JITTER, JITTER)
            heapq.heappush(self._under_way, (due, now, message))
        while self._under_way and self._under_way[0][0] <= now:
            _, sent_at, arrived = heapq.heappop(self._under_way)
            if sent_at > self.sent_at:
                self.sent_at, self.latest = sent_at, arrived
        return self.latest


def episode(mode: str, seed: int) -> dict[str, float]:
    """The error at the end, and the tool's motion in the last 2 s. States come at 100 Hz."""
    controller, rng = Controller.load("ur5e", mode=mode), np.random.default_rng(seed)
    arm, site = controller.model.arm, '<site name="tool0"/>'
    assert site in arm.mjcf
    draw, loaded = Generator(arm, rng), Arm(arm.description, arm.mjcf.replace(site, site + PAYLOAD))
    simulation, goal = Simulation(loaded, draw.start()), draw.goal()
    up, down, tools = Link(rng), Link(rng), []
    controller.set_task(Goal(goal))
    for step in range(round(SECONDS / STEP)):
        now, ticking = step * STEP, step % STEPS_A_TICK == 0
        state = up.carry(now, simulation.positions if ticking else None)
        simulation.command(down.carry(now, controller.step(state) if ticking else None))
        simulation.advance(STEP)
        if now >= SECONDS - 2:
            tools.append(simulation.tool)
    error, motion = np.linalg.norm(tools[-1] - goal), np.linalg.norm(np.ptp(tools, axis=0))
    return {"error": error, "motion": motion, "contact": float(simulation.touched)}


if __name__ == "__main__":
    for mode in ("assisted", "policy"):
        jobs = [(mode, seed) for seed in range(int(sys.argv[1] if sys.argv[1:] else 200))]
        errors, motions, contacts = np.array([[*row.values()] for row in run_all(episode, jobs)]).T
        figures = share("within_5mm", errors <= 0.005) | {
            "greatest_motion_of_those_m": motions[errors <= 0.005].max(),
            "contacts": int(contacts.sum()),
        }
        print(json.dumps({"mode": mode} | figures))
