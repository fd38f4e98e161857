"""The console's panel sends what it shows. A fake stands in for the runtime, so there is no DDS."""

import functools
import threading
from unittest import mock

import numpy as np
import pytest
from browser import field, open_page
from console_panel import Panel
from dds import wait_for
from playwright.sync_api import expect
from rclpy.serialization import serialize_message

from zs_robot import Controller, Formula, Goal, InputError, Overlay, Path, RewardSamples
from zs_robot.console import subscribers as subscribers_module
from zs_robot.console.bar import StatusText
from zs_robot.console.subscribers import ActiveTask, Subscribers
from zs_robot.console.widgets import parse_number
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.ros.messages.frames import UNMOVED
from zs_robot.ros.outgoing import cloud_message
from zs_robot.tasks.task_file import TaskFile

ROBOTS = ("ur5e", "turtlebot3")
LEFT, RIGHT, AHEAD = (0.3, 0.45), (0.3, -0.45), (0.7, 0.0)
load_model = functools.cache(Model.load)


@pytest.fixture(params=ROBOTS)
def panel(request):
    made = Panel(load_model(request.param))
    yield made
    made.server.stop()


@pytest.fixture
def page():
    yield from open_page()


def apart(panel, place):
    """A place scaled to the robot, so that strokes at different ones do not overlap."""
    return np.multiply(place, panel.view.robot.reach)


@pytest.mark.parametrize(
    ("text", "value"),
    [("-0.3", -0.3), ("0.405", 0.405), ("-0,405", -0.405), (" −.5 ", -0.5), ("1,25", 1.25)],
)
def test_a_number_is_read_as_written(text, value):
    assert parse_number(text, "X") == value


@pytest.mark.parametrize("text", ["", " ", "-", "nan", "1_0", "0.3.1", "1,250", "30cm", "1e999"])
def test_other_text_is_refused_by_the_name_of_its_field(text):
    with pytest.raises(InputError, match=r"^X "):
        parse_number(text, "X")


def test_go_sends_the_text_of_the_moment_it_was_pressed(panel):
    panel.use("X (m)", "0.405")
    panel.use("Go")
    panel.use("Go")
    panel.use("X (m)", "0")
    panel.run()
    assert [file.task.position[0] for file in panel.sent] == [0.405, 0.405]


def test_no_task_starts_while_the_speed_is_not_valid(panel):
    panel.use("Speed", "20")
    panel.use("Go")
    panel.run()
    assert (panel.sent, panel.refusals) == ([], ["Speed must be from 0.01 to 1, not 20"])


@pytest.mark.parametrize("ending", ["cancelled", "refused"])
def test_a_stroke_that_is_not_in_force_does_not_come_back(panel, ending):
    left, right = apart(panel, LEFT), apart(panel, RIGHT)
    panel.take("Reward")
    panel.stopped = ending == "refused"
    panel.drag(left)
    assert panel.reward_at(left) == pytest.approx(1, abs=0.01)
    panel.stopped = panel.subscribers.has_task = False
    panel.drag(right)
    assert [panel.reward_at(left), panel.reward_at(right)] == pytest.approx([0, 1], abs=0.01)


def test_strokes_add_their_worth(panel):
    places = [apart(panel, place) for place in (LEFT, RIGHT, AHEAD)]
    panel.take("Reward")
    for place, gain in zip(places, ("0.3", "-0.5", "1"), strict=True):
        panel.use("Worth", gain)
        panel.drag(place)
    assert [panel.reward_at(place) for place in places] == pytest.approx([0.3, -0.5, 1], abs=0.02)


def test_a_stroke_adds_to_a_loaded_reward_in_units_of_its_range(panel):
    left, right = apart(panel, LEFT), apart(panel, RIGHT)
    points = np.vstack([[*left, panel.view.sheet.height], panel.view.robot.sample(300)])
    panel.load(TaskFile(RewardSamples(points, [1000] + [0] * 300)))
    panel.take("Reward")
    panel.use("Worth", "0.5")
    panel.drag(right)
    assert [panel.reward_at(left), panel.reward_at(right)] == pytest.approx([1000, 500], abs=5)


def test_a_stroke_waits_for_the_reply_to_the_last_and_replaces_no_unknown_task(panel):
    panel.take("Reward")
    panel.client.caught_up.return_value = False
    panel.drag(LEFT)
    panel.client.caught_up.return_value = panel.subscribers.has_task = panel.active.missed = True
    assert not panel.refusals
    panel.drag(LEFT, ())
    assert not panel.sent
    assert "press Start afresh" in panel.refusals[0]


@pytest.mark.parametrize("tool", ["Path", "Reward"])
def test_a_stroke_that_is_cut_short_is_not_sent(panel, tool):
    panel.take(tool)
    panel.drag(LEFT, ("start", "update"))
    panel.context.actions.clear()  # as STOP, Resume and Cancel do
    panel.drag(LEFT, ("update", "end"))
    panel.drag(LEFT, ("start", "update"))
    panel.drag(LEFT, ("end",), connected=False)
    assert panel.sent == panel.refusals == []
    panel.drag(LEFT)
    assert len(panel.sent) == 1


def test_the_sheet_can_be_seen_and_leaves_a_background_to_turn_the_view_by(panel):
    surface = panel.view.sheet._surface
    panel.run()
    assert not surface.visible
    panel.take("Path")
    assert surface.visible
    assert surface.opacity > 0.1
    assert np.linalg.norm(surface.vertices, axis=1).max() <= 1.001 * panel.view.robot.extent


def test_a_file_for_the_other_kind_of_robot_sends_nothing(panel):
    other = "arm" if panel.view.robot.axes == "xy" else "differential_base"
    panel.load(TaskFile(Goal([0.4, 0, 0]), Overlay([[0, 1, 0]], [-1]), kind=other))
    assert not panel.sent
    assert panel.client.method_calls == []
    assert "the file is for" in panel.refusals[0]


@pytest.mark.parametrize("stopped", [False, True])
def test_the_page_goes_on_while_a_file_is_read_and_a_stop_drops_the_file(panel, stopped):
    file, read = TaskFile(Goal([0.4, 0, 0])), threading.Event()
    with mock.patch.object(TaskFile, "read", side_effect=lambda _: read.wait(60) and file):
        panel.load(file, wait=False)
        assert not panel.sent
        if stopped:
            panel.context.actions.clear()
        read.set()
        panel.finish()
    assert panel.sent == ([] if stopped else [file])


def test_save_writes_the_task_in_force_and_never_the_tour(panel, tmp_path):
    height, turn = panel.view.sheet.height, [0, 0, 1, 0]
    panel.load(TaskFile(Path([[0.4, 0, height], [0.4, 0.1, height]], orientations=turn)))
    saved = panel.save(tmp_path)
    assert saved.kind == panel.context.model.robot.description.kind
    assert saved.task.orientations.tolist() == [turn, turn]
    panel.subscribers.status["source"] = "tour"
    assert panel.save(tmp_path) is None
    panel.subscribers.status["source"], panel.subscribers.has_task = "", False
    assert panel.save(tmp_path) is None


def test_every_example_is_a_formula_that_the_robot_takes(panel):
    controller = Controller(panel.context.model, Settings())
    controller.step(np.zeros(3) if panel.view.robot.axes == "xy" else panel.view.robot.data.qpos)
    for title in panel.control("Example").options:
        panel.use("Example", title)
        panel.use("Send")
        panel.run()
        assert panel.sent[-1].task == Formula(panel.control("Formula").value)
        controller.set_task(panel.sent[-1].task)
    assert len({file.task for file in panel.sent}) >= 3


def test_a_formula_s_refusal_is_shown_beside_it_as_text_until_it_is_edited(panel):
    note = panel.view.toolbox.tools["Formula"]._note
    panel.use("Formula", "x ^ 2")
    panel.use("Send")
    panel.run()
    assert not panel.sent
    assert "position 1: write a power as **" in note.content
    panel.use("Formula", "x<y")
    panel.use("Send")
    panel.use("Formula", "x<y ")
    panel.run()
    assert "In force: x&lt;y<" in note.content
    panel.use("Formula", "x<y")
    panel.refuse("<b>no</b>")
    panel.run()
    assert "&lt;b&gt;no" in note.content


def test_the_constraint_box_sets_and_clears_the_standing_constraint(panel):
    tool = panel.view.toolbox.tools["Constraint"]
    names = [feature.name for feature in panel.context.model.robot.features]
    for text in tool._examples.values():
        Formula(text).bind_condition(names)
        panel.use("Constraint", text)
        panel.context.post(lambda: tool._send(tool._latched()))
        panel.run()
        assert (panel.sent[-1].task, panel.sent[-1].constraint) == (None, text)
    panel.subscribers.status["standing_constraint"] = "x<1"
    panel.use("Clear the constraint")
    panel.run()
    assert panel.sent[-1].constraint == ""
    assert "In force: x&lt;1" in tool._note.content


def test_the_bar_says_when_the_tour_is_driving():
    subscribers = Subscribers(mock.Mock())
    subscribers.status, subscribers.status_at = {"message": "running", "source": "tour"}, np.inf
    assert "tour is driving" in StatusText(subscribers).texts("", "")["tour"]
    subscribers.status["message"] = "idle"
    assert "tour" not in StatusText(subscribers).texts("", "")


def test_the_formula_in_the_status_is_the_task_in_force():
    active = ActiveTask(mock.Mock())
    active.refresh({"task_id": "4", "formula": "x + y"}, None)
    assert (active.task, active.missed) == (Formula("x + y"), False)
    active.refresh({"task_id": "5", "formula": ""}, None)
    assert active.task is None


def test_an_overlay_that_the_runtime_never_took_is_forgotten():
    def cloud(x):
        return serialize_message(cloud_message(Overlay([[x, 0, 0]], [-1])))

    def shown(now):
        with mock.patch.object(subscribers_module, "time", monotonic=lambda: now):
            active.refresh({}, lambda _: UNMOVED)
        return active.overlay.positions[0, 0]

    active = ActiveTask(mock.Mock())
    active._on_held(cloud(1))
    active._on_overlay(cloud(2))
    assert [shown(0), shown(1e12)] == [2, 1]


@pytest.mark.parametrize("change", [{"message": "idle"}, {"task_id": "2"}])
def test_a_refusal_goes_with_its_cause(change):
    subscribers = Subscribers(mock.Mock())
    subscribers.status, subscribers.status_at = {"message": "stopped", "task_id": "1"}, np.inf
    status_text = StatusText(subscribers)
    status_text.refuse("estop is true: send false, then resume")
    assert status_text.texts("", "")["refusal"] == "Refused: press Resume to go on"
    subscribers.status |= change
    assert "refusal" not in status_text.texts("", "")


@pytest.mark.live
def test_every_field_takes_real_keystrokes(panel, page, tmp_path):
    def type_in(label, text):
        field(page, label).focus()
        page.keyboard.press("Control+a")
        page.keyboard.press("Backspace")
        page.keyboard.type(text)
        assert field(page, label).input_value() == text

    def press(name):
        page.get_by_role("button", name=name, exact=True).dispatch_event("click")

    def until(condition):
        return wait_for(lambda: panel.run() or condition(), explain=lambda: panel.refusals)

    def go():
        panel.sent.clear(), panel.refusals.clear()
        press("Go")
        until(lambda: panel.sent or panel.refusals)
        return panel.sent[0].task.position.tolist() if panel.sent else panel.refusals[0]

    def take(tool):
        press(tool)
        until(lambda: panel.view.toolbox.selected is panel.view.toolbox.tools[tool])

    def arrived(label, text):
        until(
            lambda: any((one.label, one.value) == (label, text) for one in panel.context._controls)
        )

    flat = panel.view.robot.axes == "xy"
    page.goto(panel.server.address)
    for axis, text in zip("XY" if flat else "XYZ", ("0.405", "-0.3", "0,25"), strict=False):
        type_in(f"{axis} (m)", text)
    assert go() == [0.405, -0.3, 0 if flat else 0.25]
    assert "touch" in panel.words
    panel.sent.clear()
    type_in("X (m)", "0.3")
    page.keyboard.press("Enter")
    assert until(lambda: panel.sent)[0].task.position[0] == 0.3
    type_in("Y (m)", "")
    assert go() == "Y (m) is blank"

    panel.sent.clear()
    type_in("Y (m)", "-0.")
    page.evaluate("""async () => {  // as when a slow page catches up with the keys and a click
        for (const key of "127") await document.execCommand("insertText", false, key);
        [...document.querySelectorAll("button")].find((one) => one.innerText === "Go").click();
    }""")
    assert until(lambda: panel.sent)[0].task.position[1] == -0.127

    take("Reward")
    for label, text in [("Brush (m)", "0.205"), ("Worth", "-0.3"), ("Height (m)", "0,405")][
        : 3 - flat
    ]:
        type_in(label, text)
        arrived(label, text)
    panel.drag(LEFT)
    reward = panel.sent[-1].task
    assert reward.rewards.min() == pytest.approx(-0.3, abs=1e-3)
    assert reward.positions[reward.rewards.argmin(), 2] == (0 if flat else 0.405)
    assert panel.view.toolbox.tools["Reward"]._size.read() == 0.205

    take("Obstacle")
    for axis, text in zip("XYZ", ("0.405", "0,05", "0.015"), strict=True):
        type_in(f"Size {axis} (m)", text)
    arrived("Size Z (m)", "0.015")
    panel.drag(LEFT)
    assert panel.client.rearrange.call_args.args[0][0].size == (0.405, 0.05, 0.015)

    for text, key, value in (("0,105", "Enter", 0.105), ("0.25", "Tab", 0.25)):
        type_in("Speed", text)
        page.keyboard.press(key)
        until(lambda value=value: panel.client.parameters["speed_scale"] == value)
    assert {call.args[1] for call in panel.client.set.call_args_list} == {0.105, 0.25}
    expect(page.locator("input[inputmode]:visible")).to_have_count(0)

    (tmp_path / "bad.yaml").write_text("colour: red")
    page.locator("input[type=file]").set_input_files(tmp_path / "bad.yaml")
    until(lambda: any("bad.yaml" in refusal for refusal in panel.refusals))
    notice = page.get_by_text("File uploaded successfully")
    expect(notice).to_be_attached()
    assert not notice.is_visible()

    save = page.get_by_role("button", name="Save")
    page.get_by_text("Tick time").scroll_into_view_if_needed()
    expect(save).to_be_in_viewport(ratio=0.9, timeout=20_000)
    expect(page.get_by_role("button", name="Load and send")).to_be_in_viewport(ratio=0.9)
    page.set_viewport_size({"width": 600, "height": 700})
    wait_for(lambda: (box := save.bounding_box()) and box["height"] >= 44 and box["y"] > 400)
