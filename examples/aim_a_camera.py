"""Aim a camera on the flange at three things in turn, from 30 cm away. Each is one formula."""

import numpy as np

from zs_robot import Controller, Formula, Simulation

controller = Controller.load("ur5e")
robot = Simulation(controller.model.arm)

for thing in [(0.6, -0.3, 0.0), (0.2, 0.9, 0.5), (-0.5, 0.2, 0.1)]:
    controller.set_task(Formula(f"-look_at{thing} - abs(distance{thing} - 0.3)"))
    while controller.status.message not in ("reached", "blocked", "fault"):
        robot.command(controller.step(robot.positions))
        robot.advance(1 / controller.settings.rate)
    offset = thing - robot.tool
    distance = np.linalg.norm(offset)
    angle = np.degrees(np.arccos(robot.orientation[:, 2] @ offset / distance))
    print(f"{controller.status.message}: {distance:.2f} m from {thing}, {angle:.0f} degrees off")
