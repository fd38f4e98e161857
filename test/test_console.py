"""The console against the real nodes: through its bar's socket, and in headless Chromium."""

import io
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from browser import field, open_page
from dds import StandIn, tool_at, wait_for
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Path as PathMessage
from PIL import Image
from playwright.sync_api import expect
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Bool, Float32MultiArray, Float64, MultiArrayDimension, UInt8MultiArray
from visualization_msgs.msg import MarkerArray
from websockets.sync.client import connect

from zs_robot import Goal, Overlay, RewardSamples
from zs_robot.console.subscribers import ActiveTask
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import topics
from zs_robot.ros.commands import stamp_text
from zs_robot.ros.messages.frames import UNMOVED
from zs_robot.ros.messages.task_messages import read_cloud
from zs_robot.ros.outgoing import cloud_message
from zs_robot.ros.reporting import key_values
from zs_robot.tasks.task_file import TaskFile

COMMAND = [sys.executable, "-m", "zs_robot"]
EXAMPLE = Path(__file__).parents[1] / "examples" / "past_a_pillar.yaml"
MARKUP = "<img src=x onerror=alert(1)>**bold**"
# A console whose own thread never comes back, once it has had SIGUSR1.
BUSY = (
    "import signal, zs_robot.cli.entry as e;"
    "signal.signal(signal.SIGUSR1, lambda *_: any(False for _ in iter(int, 1))); e.main(['node'])"
)


@pytest.fixture
def runtime(bench, robot_file):
    """Starts a zs_runtime that bears with a driver which the browser has starved."""
    robot = robot_file(timeouts={"joint_states": 5.0}, limits={"max_lead": 3.0})
    return lambda: bench.start("runtime", robot=robot, rate=50)


@pytest.fixture
def console(bench):
    """Starts zs_console, and gives its process and its address once it listens."""

    def start(**options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        process = bench.start("console", port=port, **options)

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_for(listening)
        return process, f"http://127.0.0.1:{port}/"

    return start


@pytest.fixture
def page():
    yield from open_page()


def open_bar(address):
    return connect(f"ws{address.removeprefix('http')}bar", proxy=None, open_timeout=60)


def parameter(bench, name):
    answer = bench.call(GetParameters, "zs_runtime/get_parameters", names=[name])
    return answer.values[0].string_value


def hear(bar, key, text):
    wait_for(lambda: text in json.loads(bar.recv(60)).get(key, ""))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).dispatch_event("click")


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def red_arrow(page):
    """The tip of the handle's x axis, on the screen."""
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    pixels = np.array(picture.resize((800, 500), Image.Resampling.NEAREST), int)[60:, :440]
    rows, columns = np.nonzero(np.abs(pixels - [255, 40, 100]).max(-1) < 20)
    return len(rows) > 20 and (np.sort(columns)[-20:].mean(), 60 + np.sort(rows)[-20:].mean())


def test_a_stop_passes_a_busy_console_and_outlasts_its_crash(bench, runtime, console):
    driver, held = StandIn(bench), bench.record(MarkerArray, topics.HELD_OBSTACLES, topics.LATCHED)
    runtime()
    process, address = console(command=("-c", BUSY))
    sent = subprocess.run([*COMMAND, "task", EXAMPLE, "--timeout", "60"], stdout=subprocess.PIPE)
    assert sent.stdout.startswith(b"reached")
    assert driver.tool == pytest.approx([0.4, -0.45, 0.3], abs=0.002)
    flat = subprocess.run([*COMMAND, "goal", "0.4", "0.2", "--timeout", "60"], capture_output=True)
    assert b"needs a height" in flat.stderr

    with open_bar(address) as bar:
        hear(bar, "phase", "reached")
        process.send_signal(signal.SIGUSR1)
        with pytest.raises(TimeoutError):
            wait_for(lambda: not bar.recv(1))
        bar.send("stop")
        bench.expect("stopped")
    process.kill()

    bench.send(topics.REWARD_OVERLAY, cloud_message(Overlay([[0.3, 0.3, 0.3]], [-1.0])))
    _, address = console()
    active = ActiveTask(bench.node)  # as a console's, which started too late to overhear that
    wait_for(lambda: active.refresh({}, lambda _: UNMOVED) or active.overlay)
    assert active.overlay.positions.tolist() == [[0.3, 0.3, 0.3]]
    with open_bar(address) as bar:
        hear(bar, "phase", "stopped")
        assert "estop is true" in bench.status["detail"]
        assert [marker.ns for marker in held[-1].markers[1:]] == ["operator"]

        bench.send(topics.ESTOP, Bool(data=True), topics.LATCHED)
        hear(bar, "warning", "Another publisher holds estop")
        bar.send("resume")
        hear(bar, "refusal", "another publisher holds estop")
        bench.send(topics.ESTOP, Bool(data=False), topics.LATCHED)
        bench.expect("stopped", detail="has stopped")
        wait_for(lambda: bar.send("resume") or json.loads(bar.recv(60))["phase"] == "idle")


def test_an_operator_in_the_browser(bench, runtime, console, page, tmp_path):
    states = bench.record(JointState, topics.JOINT_STATES, topics.BEST_EFFORT)
    held = bench.record(MarkerArray, topics.HELD_OBSTACLES, topics.LATCHED)
    scores = bench.record(Float64, topics.REWARD_FEEDBACK)
    paths = bench.record(PathMessage, topics.PATH)
    overlays = bench.record(PointCloud2, topics.REWARD_OVERLAY)
    bench.start("sim", rate=50)
    node, requests = runtime(), []
    process, address = console()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    phase = page.locator("#phase")
    expect(phase).to_have_text("idle")
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")

    page.evaluate("window.drawing = true")
    start, tip = tool_at(states[-1].position), wait_for(lambda: red_arrow(page), 120)
    page.evaluate("window.drawing = false")
    drag(page, tip, np.add(tip, [10, 14]))
    expect(phase).to_have_text("reached")
    moved = tool_at(states[-1].position) - start
    assert moved[0] > 0.03
    assert moved[1:] == pytest.approx([0, 0], abs=0.003)

    field(page, "X (m)").fill("3")
    press(page, "Go")
    expect(page.locator("#refusal")).to_contain_text("unreachable")

    press(page, "Reward")
    expect(page.get_by_text("Start afresh")).to_be_visible()
    drag(page, (90, 250), (120, 280))  # like the places below, well inside the sheet's rim
    expect(page.locator(".maps img")).to_have_count(3)
    wait_for(lambda: np.linalg.norm(tool_at(states[-1].position) - start) > 0.3, 120)
    expect(phase).to_have_text("reached")

    press(page, "Obstacle")
    expect(page.get_by_text("Remove the selected one")).to_be_visible()
    page.mouse.click(320, 180)
    wait_for(lambda: len(held[-1].markers) == 2)
    expect(page.get_by_role("button", name="Remove the selected one")).to_be_enabled()
    with page.expect_download() as download:
        press(page, "Save")
    saved = TaskFile.read(Path(download.value.path()))
    assert isinstance(saved.task, RewardSamples)
    assert len(saved.obstacles) == 1

    upload, goal = page.locator("input[type=file]"), Goal(start)
    (tmp_path / "bad.yaml").write_text(f"'{MARKUP}': 1")
    upload.set_input_files(tmp_path / "bad.yaml")
    expect(page.locator("#refusal")).to_contain_text(f"bad.yaml: unknown key '{MARKUP}'")
    far = TaskFile(Goal([3, 0, 0.3]), obstacles=(Obstacle("box", (0.6, 0.6, 0.1), (0.1,) * 3),))
    (tmp_path / "far.yaml").write_text(far.text())
    upload.set_input_files(tmp_path / "far.yaml")
    expect(page.locator("#refusal")).to_contain_text("unreachable")
    (tmp_path / "good.yaml").write_text(TaskFile(goal, obstacles=saved.obstacles).text())
    upload.set_input_files(tmp_path / "good.yaml")
    wait_for(lambda: np.linalg.norm(tool_at(states[-1].position) - start) < 0.002, 120)
    assert len(held[-1].markers) == 2

    press(page, "Keep-out")
    expect(page.get_by_text("Clear keep-outs")).to_be_visible()
    page.mouse.click(120, 190)
    assert set(read_cloud(wait_for(lambda: overlays)[0])[:, 3]) == {-1}
    press(page, "Path")
    expect(page.get_by_text("Draw on the sheet")).to_be_visible()
    drag(page, (150, 310), (200, 320))
    bench.expect(accepted_stamp=stamp_text(wait_for(lambda: paths)[0].header))

    press(page, "Feedback")
    page.get_by_role("button", name="Good here").click(delay=200)
    assert wait_for(lambda: scores)[0].data == 1
    page.locator("#stop").click()
    bench.expect("stopped")
    expect(phase).to_have_text("stopped")
    page.locator("#resume").click()
    bench.expect("idle")

    page.locator("input[value=assisted]:visible").click()
    page.get_by_role("option", name="policy").click()
    wait_for(lambda: parameter(bench, "mode") == "policy")

    node.kill()
    expect(page.locator("#lost")).to_contain_text("zs_runtime")
    expect(page.get_by_text("Demonstrators")).to_be_hidden()
    commands = bench.record(UInt8MultiArray, topics.COMMAND)
    for topic, values in (
        (topics.STATUS, {"demonstrators": f"{MARKUP},ada"}),
        (topics.PROGRESS, {"seconds": 30, "seconds_left": 90, "goal_error_m": 0.0123}),
    ):
        status = DiagnosticStatus(message=MARKUP, values=key_values(values))
        bench.send(topic, status, topics.LATCHED)
    for text in ("12.3 mm", "1:30"):
        expect(page.get_by_text(text, exact=True)).to_be_attached()
    expect(page.locator("dd", has_text=MARKUP)).to_have_count(1)
    press(page, "Imitate")
    assert MARKUP.encode() in bytes(wait_for(lambda: commands)[0].data)
    vector = Float32MultiArray()
    vector.layout.dim = [MultiArrayDimension(label=MARKUP)]
    bench.send(topics.TASK_VECTOR, vector, topics.LATCHED)
    running = DiagnosticStatus(message="running", values=key_values({"error_m": 0.1}))
    bench.node.create_timer(0.1, lambda: bench.send(topics.STATUS, running, topics.LATCHED))
    expect(page.locator("#warning")).to_contain_text(f"runs the model {MARKUP}, and the console")
    assert page.locator("img[src=x]").count() == 0

    process.kill()
    expect(page.locator("#lost")).to_contain_text("Connection to the console lost")
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [address]


@pytest.mark.live
def test_the_demo_prints_its_address_and_gives_way():
    with subprocess.Popen(
        [*COMMAND, "demo", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            with open_bar(demo.stdout.readline().split()[-1]) as bar:
                hear(bar, "phase", "running")
                bar.send("stop")
                assert "The robot is yours.\n" in iter(demo.stdout.readline, "")
                bar.send("resume")
                hear(bar, "phase", "idle")
        finally:
            demo.terminate()
        assert demo.wait(60) == 0
