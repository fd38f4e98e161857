"""Carry a cup round a pillar without tipping it, in simulation. This needs no ROS."""

import math

from zs_robot import Controller, Goal, InputError, Obstacle, Simulation

controller = Controller.load("ur5e")
pillar = Obstacle("cylinder", position=(0.5, -0.15, 0.25), size=(0.1, 0.1, 0.5))
robot = Simulation(controller.model.arm, obstacles=[pillar])  # it starts with the tool down

controller.set_obstacles([pillar])
controller.set_constraint("tilt < 0.1 and z > 0.15")
controller.set_task(Goal([0.4, -0.45, 0.3]))
tilt = 0.0
while controller.status.message not in ("reached", "blocked", "fault"):
    robot.command(controller.step(robot.positions))
    robot.advance(1 / controller.settings.rate)
    tilt = max(tilt, math.acos(min(1.0, -robot.orientation[2, 2])))
print(f"{controller.status.message}, tilted by at most {tilt:.3f} rad")

try:
    controller.set_task(Goal([0.4, -0.45, 0.1]))
except InputError as error:
    print("refused:", error)
