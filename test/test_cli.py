import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from zs_robot.fb.checkpoint import Checkpoint
from zs_robot.fb.model_folder import read_manifest
from zs_robot.resources import find_model

COMMAND = [sys.executable, "-m", "zs_robot"]
ROOT = Path(__file__).parents[1]


def run(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def assert_one_line(result, text):
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert text in result.stderr


@pytest.mark.live
def test_pretraining_survives_sigkill_and_keeps_its_model(tmp_path):
    arguments = ["pretrain", "--robot", "ur5e", "--out", str(tmp_path)]
    path, deadline = tmp_path / "run" / "checkpoint.safetensors", time.monotonic() + 120
    with subprocess.Popen([*COMMAND, *arguments, "--minutes", "0.8"]) as process:
        try:
            while not path.exists():
                assert time.monotonic() < deadline
                time.sleep(0.5)
            assert_one_line(run(*arguments, "--resume"), "another run")
        finally:
            process.kill()
    interrupted = Checkpoint(path).run
    assert_one_line(run(*arguments), "unfinished run")

    assert run(*arguments, "--resume", "--minutes", 0.05).returncode == 0
    manifest = read_manifest(tmp_path)
    assert manifest.training["minutes"] == 0.05
    assert manifest.training["updates"] > interrupted.updates
    assert set(manifest.scores) == {"policy", "assisted"}
    assert list((tmp_path / "run" / "curves").iterdir())

    assert_one_line(run(*arguments), "finished model")
    assert run(*arguments, "--resume").returncode == 0
    assert read_manifest(tmp_path) == manifest


@pytest.mark.slow
def test_eval_prints_one_object_and_draws_a_report(tmp_path):
    kinds, report = "goal,pose,obstacle,path,reward", tmp_path / "report.png"
    result = run("eval", "--episodes", 2, "--tasks", kinds, "--json", "--report", report)
    scores = json.loads(result.stdout)
    assert {"median_error_m", "within_2mm", "within_1cm", "within_15cm"} <= set(scores["goal"])
    low, high = scores["pose"]["success_ci"]
    assert low <= scores["pose"]["success"] <= high
    assert report.stat().st_size > 50_000


@pytest.mark.slow
def test_mistakes_give_one_line_and_a_failure(tmp_path, robot_file):
    damaged = shutil.copytree(
        find_model("ur5e"), tmp_path / "m", ignore=shutil.ignore_patterns("run")
    )
    (damaged / "weights.safetensors").write_text("?")
    typo, out, node = (
        robot_file(limitz={}),
        tmp_path / "out",
        ["node", "runtime", "--ros-args", "-p"],
    )
    for arguments, text in [
        (["eval", "--model", damaged], "damaged"),
        (["eval", "--model", "ur6"], "one of: go2, so101, so101_cube, turtlebot3, ur5e"),
        (["pretrain", "--robot", typo, "--out", out], "unknown key 'limitz'"),
        (["pretrain", "--out", out, "--device", "cuda:99"], "no device"),
        (["pretrain", "--out", tmp_path / "m"], "finished model"),
        ([*node, f"model:={damaged}"], "damaged"),
        ([*node, "speed_scal:=0.1"], "did you mean 'speed_scale'"),
        ([*node, "mode:=fast"], "mode"),
        (["reward", tmp_path / "absent.csv"], "absent.csv"),
        (["node", "bridge"], "use runtime, sim, pretrain, console, watchdog, unitree"),
        (["formula", "-abs(vx"], "position"),
        (["goal", "0.4", "-0.2", "0.3", "--timeout", "0.5"], "is zs_runtime running"),
    ]:
        assert_one_line(run(*arguments), text)


def test_a_command_that_sends_a_task_loads_no_slow_library():
    pytest.importorskip("rclpy")
    script = (
        "import sys, zs_robot.cli.send, zs_robot.ros.client;"
        "from zs_robot.ros import outgoing, sender; from zs_robot import Obstacle;"
        "box = outgoing.obstacle_marker(Obstacle('box', (1, 0, 0), (1, 1, 1), name='a/1'), '');"
        "sender.obstacle_of(box, sender.UNMOVED); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "rclpy" in loaded
    assert not {"mujoco", "onnxruntime", "scipy", "torch"} & set(loaded)


@pytest.mark.live
def test_the_demo_plays_its_tour():
    result = run("demo", "--headless")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("reached") == 5


@pytest.mark.slow
def test_an_installed_wheel_finds_its_files_and_runs_without_torch(tmp_path):
    skipped = shutil.ignore_patterns(".*", "build", "install", "log", "run*/", "*.egg-info")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=skipped)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    code = (
        "import sys, zs_robot, zs_robot.resources as r; zs_robot.Controller.load('ur5e');"
        "print(r.find_robot('ur5e'), r.find_model('ur5e')); assert 'torch' not in sys.modules"
    )
    paths = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "site", text=True)
    assert paths.count(str(tmp_path / "site" / "share")) == 2


@pytest.mark.parametrize("name", ["sim", "base", "robot", "pretrain"])
@pytest.mark.live
def test_launch_file(name):
    pytest.importorskip("launch_testing", reason="launch_testing comes only with a ROS install")
    packages = pytest.importorskip("ament_index_python").get_packages_with_prefixes()
    if not Path(packages.get("zs_robot", ""), "lib", "zs_robot").is_dir():
        pytest.skip("run colcon build, and source its install/setup.bash")
    runner = "import sys, launch_testing.launch_test as t; sys.exit(t.main())"
    script, folder = f"{name}_launch.py", ROOT / "test"
    assert (
        subprocess.run([sys.executable, "-c", runner, script], cwd=folder, timeout=300).returncode
        == 0
    )
