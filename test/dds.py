"""The other side of the wire: real node processes, a stand-in driver, and an operator."""

import subprocess
import sys
import threading
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped, Pose, Vector3
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import Marker

from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.robot import Arm
from zs_robot.ros import topics

ARM = Arm.load("ur5e")
JOINTS = list(ARM.description.joints)


def point(position):
    return Point(**dict(zip("xyz", map(float, position), strict=True)))


def goal(position, frame=""):
    message = PointStamped(point=point(position))
    message.header.frame_id = frame
    return message


def marker(position, size=0.1, **fields):
    scale = Vector3(x=size, y=size, z=size)
    return Marker(type=Marker.CUBE, pose=Pose(position=point(position)), scale=scale, **fields)


def tool_at(joints):
    return Geometry(ARM, 0.0).place(np.array(joints)).tool()


def wait_for(condition, timeout=60.0, explain=lambda: ""):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {explain()}"
        time.sleep(0.01)
    return result


class Bench:
    """A node that spins on its own thread, and the processes that it has started."""

    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        self.node = rclpy.create_node("bench", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self._processes, self._publishers, self._closing = [], {}, threading.Event()
        self._statuses = self.record(DiagnosticStatus, topics.STATUS, topics.LATCHED)
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def _spin(self):
        while not self._closing.is_set():
            self.executor.spin_once(timeout_sec=0.02)

    def close(self):
        """Ours go first: Fast DDS can crash on closing a port that a killed peer had locked."""
        self._closing.set()
        self._thread.join()
        for node in self.executor.get_nodes():
            node.destroy_node()
        rclpy.shutdown(context=self.context)
        for process in self._processes:
            process.kill()
            process.wait()

    def start(self, name, command=("-m", "zs_robot", "node"), remap=None, **parameters):
        arguments = [word for pair in parameters.items() for word in ("-p", "{}:={}".format(*pair))]
        arguments += ["-r", remap] if remap else []
        self._processes.append(
            subprocess.Popen([sys.executable, *command, name, "--ros-args", *arguments])
        )
        return self._processes[-1]

    def record(self, kind, topic, qos=1000):
        messages = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def send(self, topic, message, qos=topics.RELIABLE):
        """Publish once, when the runtime's subscriptions have been found."""
        key = topic, qos.reliability, qos.durability
        if key not in self._publishers:
            self._publishers[key] = self.node.create_publisher(type(message), topic, qos)
            wait_for(self._publishers[key].get_subscription_count)
            time.sleep(0.3)
        self._publishers[key].publish(message)

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(60)
        time.sleep(0.1)
        future = client.call_async(kind.Request(**fields))
        wait_for(future.done)
        return future.result()

    @property
    def status(self):
        if not self._statuses:
            return {}
        last = self._statuses[-1]
        return {"message": last.message} | {pair.key: pair.value for pair in last.values}

    def expect(self, message=None, **parts):
        """Wait for a status with this message, and these parts in its values."""

        def matches():
            status = self.status
            found = all(str(part) in status.get(key, "") for key, part in parts.items())
            return found and message in (None, status.get("message")) and status

        return wait_for(matches, explain=lambda: self.status)


class TrajectoryRule:
    """How ros2_control's trajectory controller turns messages into commands, at its own rate.

    A message replaces the last, and starts from the measured position unless `from_desired`.
    """

    def __init__(self, positions, from_desired=False):
        self.command, self._from_desired, self._new, self._knots = (
            positions,
            from_desired,
            None,
            None,
        )

    def receive(self, trajectory, names):
        times = [
            p.time_from_start.sec + 1e-9 * p.time_from_start.nanosec for p in trajectory.points
        ]
        assert all(np.diff(times) > 0)
        assert not any(trajectory.points[-1].velocities)
        assert trajectory.header.stamp.sec == 0
        columns = [trajectory.joint_names.index(name) for name in names]
        self._new = times, [np.array(point.positions)[columns] for point in trajectory.points]

    def update(self, now, measured):
        if self._new:
            (times, points), self._new = self._new, None
            if times[0] > 0:
                times, points = (
                    [0, *times],
                    [self.command if self._from_desired else measured, *points],
                )
            self._knots = now + np.array(times), np.array(points)
        if self._knots:
            times, points = self._knots
            self.command = np.array([np.interp(now, times, column) for column in points.T])
        return self.command


class StandIn:
    """A driver that jumps to each target, and is as awkward about its states as real ones are.

    They are best effort, shuffled, split over two messages, without stamps, and have a gripper
    among them. The velocities of one message are NaN, and those of the other are missing.
    """

    def __init__(self, bench, names=JOINTS, order=None, name="forward_position_controller"):
        self.positions, self.targets = np.array(ARM.description.home), []
        self.publishing = self.following = True
        self._names, self.node = names, rclpy.create_node(name, context=bench.context)
        self.node.declare_parameter("joints", order or names)
        self._states = self.node.create_publisher(JointState, "joint_states", topics.BEST_EFFORT)
        if "trajectory" in name:
            self._rule = None
            self.node.create_subscription(
                JointTrajectory, "~/joint_trajectory", self._on_points, 1000
            )
        else:
            self.node.create_subscription(
                Float64MultiArray, "~/commands", lambda m: self._obey(m.data), 1000
            )
        self.node.create_timer(0.01, self._publish)
        bench.executor.add_node(self.node)

    @property
    def tool(self):
        return tool_at(self.positions)

    def wait_until_fast(self):
        wait_for(
            lambda: len(self.targets) > 1 and np.abs(np.subtract(*self.targets[-2:])).max() > 0.0015
        )

    def _on_points(self, trajectory):
        if self._rule is None:
            self._rule = TrajectoryRule(self.positions)
            self.node.create_timer(0.004, self._follow_rule)
        self._rule.receive(trajectory, self._names)

    def _follow_rule(self):
        """Here the arm trails its commands, as a real one does: the rule depends on that."""
        self.targets.append(self._rule.update(time.monotonic(), self.positions))
        self.positions = self.positions + 0.2 * (self.targets[-1] - self.positions)

    def _obey(self, targets):
        self.targets.append(np.array(targets))
        if self.following:
            self.positions = self.targets[-1]

    def _publish(self):
        for rows, velocity in (
            (([4, 0, 2], [np.nan] * 4), ([5, 3, 1], [])) if self.publishing else ()
        ):
            names, positions = [self._names[row] for row in rows], self.positions[rows].tolist()
            self._states.publish(
                JointState(name=[*names, "finger"], position=[*positions, 0.1], velocity=velocity)
            )
