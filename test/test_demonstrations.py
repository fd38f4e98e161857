"""Demonstrations on robots: from recordings to a model, and what the runtime does with that."""

import re
import shutil

import numpy as np
import pytest
from dds import StandIn, tool_at
from std_msgs.msg import String
from test_bags import record as write_bag
from test_nodes import command
from typer.testing import CliRunner

from zs_robot import Controller, Goal, Imitate, InputError, Overlay, RewardFunction
from zs_robot.cli.app import app
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrations import read_tracks
from zs_robot.imitation.demonstrators import last_group
from zs_robot.imitation.kind import imitation_of
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.reaching.evaluation.suite import is_over
from zs_robot.robots.poses import moved
from zs_robot.robots.robot import load_robot

POSTURES = {"left": [1.0, -1.2, 1.4, -1.6, -1.5, 0], "right": [-1.2, -1.5, 1.0, -1.2, -1.5, 0]}
DOCK = np.array([1.0, 0.5, 0])


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def glides(home, posture, count, seed=0):
    """Times, and a motion that jumps to a start every 4 s and glides from there in joint space."""
    rng = np.random.default_rng(seed)
    starts = home + rng.uniform(-1, 1, (count, 6)) * [1.4, 0.4, 0.5, 0.5, 0.5, 0.5]
    times = np.cumsum(rng.uniform(0.01, 0.09, 80 * count))

    def motion(time):
        start, share = starts[int(time // 4) % count], np.clip((time % 4 - 0.3) / 2.5, 0, 1)
        return start + (posture - start) * (3 * share**2 - 2 * share**3)

    return times[(times % 4 < 3.35) & (times < 4 * count)], motion


@pytest.fixture(scope="module")
def model_with_demos(tmp_path_factory, arm, home):
    """The UR5e with a demonstrator, from bags with uneven rates, gaps and no commands."""
    folder = tmp_path_factory.mktemp("arm")
    demos = [
        f"{name}={write_bag(folder / name, arm, *glides(home, posture, 12))}"
        for name, posture in POSTURES.items()
    ]
    run(
        "learn-demos", "--model", "ur5e", "--demos", *demos, "--out", folder / "m", "--updates", 900
    )
    return folder / "m"


@pytest.mark.slow
def test_an_arm_imitates_from_a_new_start_and_still_does_all_else(
    model_with_demos, new_run, model, tmp_path
):
    learned = Model.load(model_with_demos)
    assert (model_with_demos / "report.png").read_bytes().startswith(b"\x89PNG")
    assert (learned.identity, learned.names) == (model.identity, tuple(POSTURES))
    for mode, tolerance in (("policy", 0.05), ("assisted", 0.005)):
        rollout = new_run(model=learned, mode=mode)
        for task_id, (name, posture) in enumerate(POSTURES.items(), 1):
            rollout.controller.set_task(Imitate(name))
            rollout.run(0.2)
            assert rollout.controller.status.detail == f"imitating {name}"
            end = rollout.run(10, is_over)[-1]
            assert np.linalg.norm(end - tool_at(posture)) < tolerance
            rollout.controller.set_task(Imitate(name.upper()))
            assert (rollout.controller.status.message, rollout.controller.status.task_id) == (
                "reached",
                task_id,
            )
    hill = np.array([0.2, 0.5, 0.6])
    rollout.controller.set_task(
        RewardFunction(lambda points: -np.linalg.norm(points - hill, axis=1))
    )
    assert np.linalg.norm(rollout.run(10, is_over)[-1] - hill) < 0.01
    with pytest.raises(InputError, match="knows left, right"):
        rollout.controller.set_task(Imitate("up"))
    assert (rollout.controller.status.task_id, rollout.controller.imitating) == (3, "")

    rollout = new_run(model=learned)
    rollout.controller.set_task(Imitate("left"))
    rollout.run(0.2)
    around = tool_at(POSTURES["left"]) + np.random.default_rng(0).uniform(-0.15, 0.15, (3000, 3))
    rollout.controller.set_overlay(Overlay(around, np.full(3000, -2.0)))
    assert np.abs(rollout.run(6, is_over) - around.mean(0)).max(1).min() > 0.12
    rollout.controller.estop(True)
    with pytest.raises(InputError, match="no task is taken"):
        rollout.controller.set_task(Imitate("right"))

    damaged = shutil.copytree(model_with_demos, tmp_path / "damaged")
    (damaged / "demonstrators.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"demonstrators\.safetensors fails its checksum"):
        Model.load(damaged)


@pytest.mark.slow
def test_a_base_learns_from_recorded_demonstrations_with_no_pretraining(tmp_path):
    robot, file, out = ("--robot", "turtlebot3"), tmp_path / "dock.safetensors", tmp_path / "m"
    run("record", *robot, "--x", DOCK[0], "--y", DOCK[1], "--episodes", 10, "--out", file)
    printed = run("learn-demos", *robot, "--demos", f"dock={file}", "--out", out, "--updates", 1000)
    peak = re.search(r"dock: its reward is highest at \((.*)\)", printed)[1]
    assert np.array(peak.split(","), float) == pytest.approx(DOCK, abs=0.03)
    model = Model.load(out)
    # That peak is always the end of a track. The reward itself must peak there too.
    floor = np.mgrid[-2:2:0.02, -2:2:0.02, :1].reshape(3, -1).T
    assert np.linalg.norm(floor[last_group(model).rewards(0, floor).argmax()] - DOCK) < 0.1

    def drive(mode, start, task):
        rollout = MobileRollout(Controller(model, Settings(mode=mode)), np.array(start))
        rollout.controller.set_task(task)
        rollout.finish(60)
        return rollout.tools[-1], {status.detail for status in rollout.statuses}

    first = end, details = drive("policy", [-0.5, -0.5, 1], Imitate("dock"))
    assert np.linalg.norm(end - DOCK) < 0.15
    assert "imitating dock" in details
    end, details = drive("assisted", [5, 0.5, 3], Imitate("dock"))  # beyond all that was shown
    assert np.linalg.norm(end - DOCK) < 0.03
    group = last_group(model)
    same = RewardFunction(lambda points: group.rewards(0, points.clip(-2, 2)))
    end, details = drive("assisted", [-0.5, -0.5, 1], same)
    assert "following the demonstrators" in details
    assert np.linalg.norm(end - DOCK) < 0.4
    assert np.linalg.norm(drive("assisted", [0, 0, 0], Goal([0, -0.6, 0]))[0] - [0, -0.6, 0]) < 0.03
    more = ("--model", out, "--demos", f"other={file}", "--updates", 2, "--out", tmp_path / "more")
    run("learn-demos", *more)
    model = Model.load(tmp_path / "more")
    end, details = drive("policy", [-0.5, -0.5, 1], Imitate("dock"))
    assert (end.tolist(), details) == (first[0].tolist(), first[1])
    assert "following the demonstrators" in drive("assisted", [-0.5, -0.5, 1], same)[1]
    Controller.load(tmp_path / "more").set_task(Imitate("other"))
    again = run("learn-demos", *robot, "--demos", f"dock={file}", "--out", out, "--resume")
    assert "had finished already" in again
    with pytest.raises(InputError, match="has no actor"):
        run("export", "--model", out, "--out", tmp_path / "onnx")


def test_tracks_keep_only_motion_and_the_rest_at_its_end(tmp_path, arm, home):
    def motion(time):  # a rest, a move, a pause, a move, a rest; and after a gap, a jump
        turned = np.interp(time, [0, 3, 5, 8, 10, 20, 30], [0, 0, 0.8, 0.8, 1.6, 1.6, -0.4])
        return home + np.eye(6)[0] * (turned + 2 * (time > 25))

    times = np.concatenate([np.arange(0, 14, 0.3), np.arange(20, 30, 0.01)])
    (tmp_path / "all").mkdir()
    write_bag(tmp_path / "all" / "one", arm, times, motion)
    tracks = read_tracks("ada", [tmp_path / "all"], arm, 0.2)
    assert len(tracks) == 9  # three segments, each from three moments
    steps = np.linalg.norm(np.diff(tracks[0], axis=0), axis=1)
    assert (steps > 0.002).tolist() == [True] * (len(steps) - 5) + [False] * 5
    assert tracks[0][-1] == pytest.approx(tool_at(motion(14)), abs=1e-4)
    assert max(np.linalg.norm(np.diff(track, axis=0), axis=1).max() for track in tracks) < 0.05


def test_bad_requests_are_refused_by_name_and_write_nothing(tmp_path, arm, home):
    def bag(name, seconds):
        return write_bag(tmp_path / name, arm, np.arange(0, seconds, 0.02), lambda t: home + t / 5)

    (tmp_path / "empty").mkdir()
    blink, brief, learn = bag("blink", 0.7), bag("brief", 3), ["learn-demos", "--robot", "ur5e"]
    for arguments, text in [
        ([*learn, "--demos", f"ada={brief}", f"ada={blink}"], "blink of 'ada' is too short"),
        ([*learn, "--demos", f"bob={brief}"], r"what 'bob' shows in \S+brief is too short"),
        ([*learn, "--demos", brief], "takes NAME=PATH"),
        ([*learn, "--demos", f"<b>={brief}"], "letters, digits"),
        ([*learn, "--demos", "ada=nowhere"], "no dataset or recording nowhere"),
        ([*learn, "--demos", f"ada={tmp_path / 'empty'}"], "holds no rosbag2 recording"),
        ([*learn, "--model", "so101", "--demos", f"ada={brief}"], "for the robot 'so101'"),
        (["learn-demos", "--robot", "turtlebot3", "--demos", f"ada={brief}"], "has no odom"),
        ([*learn, "--state-topic", "/arm", "--demos", f"ada={brief}"], "/arm"),
        (["record"], "some of --x"),
        (["record", "--robot", "go2", "--x", 1], "cannot learn from demonstrations"),
        (["learn-demos", "--robot", "go2", "--demos", f"a={brief}"], "cannot learn from demon"),
        (["record", "--robot", "turtlebot3", "--z", 1], "leave out --z"),
    ]:
        with pytest.raises(InputError, match=text):
            run(*arguments, "--out", tmp_path / "out.safetensors")
    assert not (tmp_path / "out.safetensors").exists()
    with pytest.raises(InputError, match="knows none"):
        Controller.load("ur5e").set_task(Imitate("ada"))


def test_a_name_on_imitate_moves_the_arm(bench, runtime, model_with_demos):
    driver, _ = StandIn(bench), runtime(model=model_with_demos)
    bench.expect("idle", demonstrators="left,right")
    bench.send("imitate", String(data="nobody"))
    bench.expect("idle", rejected="no demonstrator 'nobody'")
    bench.send("imitate", String(data="left"))
    bench.expect("reached", task_id=1, imitating="left")
    assert np.linalg.norm(driver.tool - tool_at(POSTURES["left"])) < 0.005
    result = command("imitate", "Right", "--timeout", 60)
    assert (result.returncode, result.stdout[:7]) == (0, "reached")
    assert np.linalg.norm(driver.tool - tool_at(POSTURES["right"])) < 0.005


@pytest.mark.parametrize("heading", [0.0, 1.6, 3.1])
def test_a_base_climbs_to_a_peak_whichever_way_it_faces(heading):
    base = load_robot("turtlebot3")
    task_space, pose = imitation_of(base).task_space(0.25), np.array([0, 0, heading])
    for _ in range(40):
        action = task_space.best_action(pose, lambda points: -((points - DOCK) ** 2).sum(1), 1e-3)
        twist = base.speeds * action
        assert base.feasible(twist) == pytest.approx(twist)
        pose = moved(pose, 0.25 * twist)
    assert pose[:2] == pytest.approx(DOCK[:2], abs=0.01)
