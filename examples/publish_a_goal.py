"""Publish a goal to a running zs_runtime from your own node, and wait for it to end."""

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped

rclpy.init()
node = rclpy.create_node("publish_a_goal")
publisher = node.create_publisher(PointStamped, "goal_point", 10)
goal = PointStamped(point=Point(x=0.4, y=-0.2, z=0.3))
goal.header.stamp = node.get_clock().now().to_msg()
stamp = f"{goal.header.stamp.sec}.{goal.header.stamp.nanosec:09d}"
ending = rclpy.Future()


def on_status(status: DiagnosticStatus) -> None:
    """The status names the message that it answers by its stamp. Until then, send it again."""
    values = {pair.key: pair.value for pair in status.values}
    if values.get("rejected_stamp") == stamp:
        ending.set_result(f"refused: {values['rejected']}")
    elif values.get("accepted_stamp") != stamp:
        publisher.publish(goal)
    elif status.message not in ("waiting", "running"):
        ending.set_result(status.message)


node.create_subscription(DiagnosticStatus, "zs_runtime/status", on_status, 10)
rclpy.spin_until_future_complete(node, ending)
print(ending.result())
rclpy.shutdown()
