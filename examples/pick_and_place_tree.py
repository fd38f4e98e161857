"""A behaviour tree that picks the cube, carries it upright and places it, with py_trees.

It needs `make interfaces`, and a running tabletop robot such as `ur5e_cube`.
"""

import py_trees
import rclpy
from geometry_msgs.msg import Point, PointStamped
from py_trees.common import Status
from rclpy.action import ActionClient
from zs_robot_interfaces.action import ExecuteTask


class Execute(py_trees.behaviour.Behaviour):
    """Runs one task, and cancels it if the tree interrupts this behaviour."""

    def __init__(self, name: str, client: ActionClient, **goal: object) -> None:
        super().__init__(name)
        self.client, self.goal = client, ExecuteTask.Goal(**goal)

    def initialise(self) -> None:
        """Send the goal."""
        self.request, self.response = self.client.send_goal_async(self.goal), None

    def update(self) -> Status:
        """Wait for the goal's handle, and then for its result."""
        if not self.request.done():
            return Status.RUNNING
        if not self.request.result().accepted:
            print(f"{self.name}: rejected; `rejected` in zs_runtime/status says why")
            return Status.FAILURE
        self.response = self.response or self.request.result().get_result_async()
        if not self.response.done():
            return Status.RUNNING
        result = self.response.result().result
        print(f"{self.name}: {result.reason}")
        return Status.SUCCESS if result.outcome == result.REACHED else Status.FAILURE

    def terminate(self, _: Status) -> None:
        """Cancel a goal that is still running."""
        if self.status == Status.RUNNING and not (self.response and self.response.done()):
            self.request.add_done_callback(cancel)


def cancel(request: rclpy.Future) -> None:
    """Cancel the goal of a request that has been answered."""
    if request.result().accepted:
        request.result().cancel_goal_async()


def at(x: float, y: float, z: float) -> list[PointStamped]:
    """A place for the cube's centre, in metres in the arm's base frame."""
    return [PointStamped(point=Point(x=x, y=y, z=z))]


rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)  # so that Ctrl-C can cancel
node = rclpy.create_node("pick_and_place_tree")
client = ActionClient(node, ExecuteTask, "zs_runtime/execute")
if not client.wait_for_server(timeout_sec=30):
    raise SystemExit("zs_runtime/execute is not served: is zs_runtime running?")
upright = {"constraint": "tilt < 0.1 and object_z > 0.08", "speed": 0.15}
tree = py_trees.composites.Sequence(
    "pick and place",
    memory=True,
    children=[
        Execute("pick", client, reward_formula="-abs(object_z - 0.15)", time_limit=40.0),
        Execute(
            "carry", client, object_goal_point=at(0.45, 0.15, 0.15), time_limit=40.0, **upright
        ),
        Execute("place", client, object_goal_point=at(0.45, 0.15, 0.02), time_limit=40.0),
    ],
)
try:
    while tree.status not in (Status.SUCCESS, Status.FAILURE):
        tree.tick_once()
        rclpy.spin_once(node, timeout_sec=0.1)
except KeyboardInterrupt:
    tree.stop(Status.INVALID)
    rclpy.spin_until_future_complete(node, rclpy.Future(), timeout_sec=1.0)
raise SystemExit(0 if tree.status == Status.SUCCESS else 1)
