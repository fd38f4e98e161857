"""`zs_pretrain`: the pretraining job, with its progress on a topic."""

import threading
from collections.abc import Sequence
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.duration import Duration
from rclpy.node import Node

from zs_robot.fb.job import Job, Progress
from zs_robot.fb.pretrain import pretrain
from zs_robot.ros import parameters, topics
from zs_robot.ros.process import ros_context
from zs_robot.ros.reporting import key_values


class PretrainNode(Node):
    """A node that runs one pretraining job, and then exits."""

    def __init__(self, ending: threading.Event) -> None:
        super().__init__("zs_pretrain")
        parameters.declare(self, Job)
        self._ending = ending
        self._progress = self.create_publisher(DiagnosticStatus, topics.PROGRESS, topics.LATCHED)
        self._values: dict[str, object] = {}

    def run(self) -> None:
        """Train until the model is written, or a signal comes."""
        job = parameters.read(self, Job)
        try:
            manifest = pretrain(job, self._report)
        except KeyboardInterrupt:
            self.get_logger().info("interrupted: start again with resume:=true to go on")
        else:
            self.get_logger().info(f"the model is in {job.out}")
            self._publish("finished", self._values | _main_scores(manifest.scores))
            self._progress.wait_for_all_acked(Duration(seconds=2))

    def _report(self, progress: Progress) -> None:
        if progress.news:
            self.get_logger().info(progress.news)
        self._values = {
            "seconds": round(progress.seconds, 1),
            "seconds_left": progress.seconds_left and round(progress.seconds_left, 1),
            "updates": progress.updates,
            "goal_error_m": None,
        } | {metric.key: metric.value for metric in progress.metrics}
        self._publish(progress.stage, self._values)
        self.get_logger().info(progress.describe(), throttle_duration_sec=10.0)
        rclpy.spin_once(self, timeout_sec=0)
        if self._ending.is_set() and progress.stage != "finished":
            raise KeyboardInterrupt

    def _publish(self, stage: str, values: dict[str, object]) -> None:
        status = DiagnosticStatus(name=self.get_name(), message=stage, values=key_values(values))
        self._progress.publish(status)


def _main_scores(scores: dict[str, Any]) -> dict[str, object]:
    """Each mode's errors, and shares of successes and falls, on the validation tasks."""
    return {
        f"{mode}_{task}_{name}": round(figures[name], 5)
        for mode, result in scores.items()
        if isinstance(result, dict)
        for task, figures in result.items()
        if isinstance(figures, dict)
        for name in ("median_error_m", "success", "error_mps", "falls")
        if name in figures
    }


def main(arguments: Sequence[str]) -> None:
    """Run the node."""
    with ros_context(arguments) as ending:
        PretrainNode(ending).run()
