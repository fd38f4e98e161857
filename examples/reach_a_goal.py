"""Bring a simulated arm's tool to a point, past an obstacle. This needs no ROS."""

from zs_robot import Controller, Goal, Obstacle, Simulation

controller = Controller.load("ur5e")
pillar = Obstacle("cylinder", position=(0.5, -0.15, 0.25), size=(0.1, 0.1, 0.5))
robot = Simulation(controller.model.arm, obstacles=[pillar])

controller.set_obstacles([pillar])
controller.set_task(Goal([0.4, -0.45, 0.3]))
while controller.status.message not in ("reached", "blocked", "fault"):
    robot.command(controller.step(robot.positions))
    robot.advance(1 / controller.settings.rate)

print(controller.status.message, "at", robot.tool.round(3), "touched:", robot.touched)
