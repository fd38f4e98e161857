"""One model, three behaviours of a Go2 that it was never trained for."""

from zs_robot import Controller, Formula, MujocoSimulation

controller = Controller.load("go2")
robot = MujocoSimulation(controller.model.robot)


def step() -> None:
    """Run one control period."""
    robot.command(controller.step(robot.state()))
    robot.advance(1 / controller.settings.rate)


for text in (
    "near(pitch, 0.25, 0.1)",  # stand up, and bow
    "near(vx, 0.5, 0.3) * near(height, 0.22, 0.05)",  # creep
    "-abs(vx - 1.5) - abs(wz - 0.5)",  # run in a circle
):
    controller.set_task(Formula(text))
    for _ in range(5 * 50):
        step()
    features = robot.features()
    print(text, "->", *(f"{name} {features[name]:.2f}" for name in ("vx", "wz", "height", "pitch")))

controller.shut_down()
while controller.stopping:
    step()
print(controller.status.detail)
