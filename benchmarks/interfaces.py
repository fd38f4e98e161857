"""How long a UR5e's tasks take through Python, a topic, the command line and the console.

    python benchmarks/interfaces.py

Each time runs from the user's action until the runtime's status shows the task, or until
`set_task` returns. The command line's includes its start. The console's is that of Load, with no
browser, and its stall is the longest time for which its node did not spin.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import rclpy
from rclpy.serialization import serialize_message
from viser import UploadedFile

import zs_robot
from zs_robot import Controller, Formula, Goal, InputError, Obstacle, RewardSamples
from zs_robot.console.node import ConsoleNode
from zs_robot.ros import topics
from zs_robot.ros.isolation import private_settings
from zs_robot.ros.outgoing import task_message
from zs_robot.ros.process import ros_context
from zs_robot.tasks.task_file import TaskFile

COMMAND = [sys.executable, "-m", "zs_robot"]
_TIMEOUT = 60.0  # s


def cases() -> dict[str, TaskFile]:
    """Small and large tasks. Those of 25,000 samples and 30,000 points make files of 0.9 MB."""
    rng, centre = np.random.default_rng(0), np.array([0.45, 0, 0.3])

    def samples(count: int) -> TaskFile:
        points = rng.uniform([-0.8, -0.8, 0.05], [0.8, 0.8, 0.9], (count, 3)).round(4)
        return TaskFile(RewardSamples(points, -np.linalg.norm(points - centre, axis=1).round(4)))

    def circle(count: int) -> TaskFile:
        turns = 0.1 * np.exp(1j * np.linspace(0, 6, count))
        return TaskFile(zs_robot.Path(centre + np.c_[turns.real, turns.imag, np.zeros(count)]))

    hills = [f"near(x, {x:.2f}, 0.1) * z" for x in np.linspace(0.3, 0.6, 60)]
    places = rng.uniform([-1, 0.7, 0], [0, 1, 1], (256, 3))
    boxes = tuple(Obstacle("box", tuple(place), (0.02,) * 3) for place in places)
    return {
        "A goal": TaskFile(Goal(centre)),
        "A goal and 256 obstacles": TaskFile(Goal(centre + 0.1), obstacles=boxes),
        "A formula": TaskFile(Formula("-look_at(0.6, 0, 0) - abs(z - 0.3)")),
        "A formula of 60 terms": TaskFile(Formula(" + ".join(hills))),
        **{f"A path of {count:,} points": circle(count) for count in (100, 30_000, 100_000)},
        **{f"{count:,} samples": samples(count) for count in (1000, 25_000, 2_000_000)},
    }


def seconds_of(action: Callable[[], object]) -> float:
    """An action's wall time."""
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


class Operator:
    """A console node, which also publishes tasks and starts commands."""

    def __init__(self, folder: Path, ending: threading.Event) -> None:
        self.node, self._folder, self._ending = ConsoleNode(), folder, ending
        self._context = self.node._page.context
        self.spin_until(lambda: self._context.subscribers.status.get("message") == "idle")

    def spin_until(self, condition: Callable[[], object]) -> float:
        """Spin, and return the seconds of the longest turn."""
        longest, deadline = 0.0, time.monotonic() + _TIMEOUT
        while not condition():
            if self._ending.is_set():
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                raise TimeoutError(self._context.subscribers.status)
            longest = max(longest, seconds_of(lambda: rclpy.spin_once(self.node, timeout_sec=0.01)))
        return longest

    def topic(self, file: TaskFile) -> dict[str, float]:
        """Publish a message that has been serialised beforehand."""
        name, message = task_message(file.task)
        publisher = self.node.create_publisher(type(message), name, topics.RELIABLE)
        raw = serialize_message(message)
        self._pause()

        def publish() -> None:
            if file.obstacles:
                self._context.client.rearrange(file.obstacles)
            publisher.publish(raw)

        return {"topic_s": self._time(publish, file)[0]}

    def command_line(self, file: TaskFile) -> dict[str, float]:
        """Run `reward` on a CSV file, or else `task`."""
        if isinstance(task := file.task, RewardSamples):
            words, table = ["reward", self._folder / "a.csv"], np.c_[task.positions, task.rewards]
            np.savetxt(words[1], table, "%.4f", ",", header="x,y,z,reward", comments="")
        else:
            words = ["task", self._folder / "a.yaml"]
            words[1].write_text(file.text())
        self._pause()
        with subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL) as process:
            status, peaks = Path(f"/proc/{process.pid}/status"), []

            def note_memory() -> None:
                peaks.extend(status.read_text().partition("VmHWM:")[2].split()[:1])

            timer = self.node.create_timer(0.05, note_memory)
            seconds, _ = self._time(lambda: None, file)
            self.node.destroy_timer(timer)
        return {"command_line_s": seconds, "command_line_mb": int(peaks[-1]) / 1000}

    def console(self, file: TaskFile) -> dict[str, float]:
        """Hand the file to Load's callback, as viser does once it is uploaded."""
        controls = self._context.server.gui._gui_input_handle_from_uuid.values()
        (load,) = next(c for c in controls if c.label == "Load and send")._impl.update_cb
        upload = SimpleNamespace(value=UploadedFile("a.yaml", file.text().encode()))
        self._pause()
        seconds, stall = self._time(lambda: asyncio.run(load(SimpleNamespace(target=upload))), file)
        return {"console_s": seconds, "console_stall_s": stall}

    def _time(self, send: Callable[[], object], file: TaskFile) -> tuple[float, float]:
        """The seconds until a new task is in force, and the longest stall. Then undo it all."""
        client, subscribers = self._context.client, self._context.subscribers
        earlier, began = subscribers.status["task_id"], time.perf_counter()
        send()
        stall = self.spin_until(lambda: subscribers.status["task_id"] != earlier)
        seconds = time.perf_counter() - began
        stall = max(stall, self.spin_until(lambda: len(client.obstacles) == len(file.obstacles)))
        stall = max(stall, self._pause())
        client.cancel()
        client.rearrange(remove=client.obstacles.values())
        self.spin_until(lambda: not (subscribers.has_task or client.obstacles))
        return seconds, stall

    def _pause(self) -> float:
        """Leave time for discovery, and for the console to decode the task that it overheard."""
        end = time.monotonic() + 0.5
        return self.spin_until(lambda: time.monotonic() > end)


def in_python(controller: Controller, file: TaskFile) -> dict[str, float]:
    """Set the obstacles and the task."""
    seconds = seconds_of(lambda: controller.set_obstacles(file.obstacles))
    return {"python_s": seconds + seconds_of(lambda: controller.set_task(file.task))}


def main() -> None:
    """Print a line of JSON for each case. A task that is too large for a file has fewer keys."""
    os.environ.update(private_settings())
    controller = Controller.load("ur5e")
    with ExitStack() as stack, ros_context(["--ros-args", "-p", "port:=0"]) as ending:
        for name in ("sim", "runtime"):
            node = stack.enter_context(subprocess.Popen([*COMMAND, "node", name]))
            stack.callback(node.terminate)
        operator = Operator(Path(stack.enter_context(TemporaryDirectory())), ending)
        for title, file in cases().items():
            figures = in_python(controller, file) | operator.topic(file)
            for interface in (operator.command_line, operator.console):
                try:
                    figures |= interface(file)
                except InputError:
                    break
            print(json.dumps({"case": title} | {k: round(v, 3) for k, v in figures.items()}))
        operator.node.destroy_node()


if __name__ == "__main__":
    main()
