import subprocess
import sys
from pathlib import Path

import pytest
from dds import StandIn

EXAMPLES = Path(__file__).parents[1] / "examples"
OUTPUTS = {
    "aim_a_camera.py": [
        "reached: 0.30 m from (0.6, -0.3, 0.0), 0 degrees",
        "reached: 0.30 m from (0.2, 0.9, 0.5), 0 degrees",
        "reached: 0.30 m from (-0.5, 0.2, 0.1), 0 degrees",
    ],
    "carry_a_cup.py": [
        "reached, tilted by at most 0.0",
        "refused: the constraint 'z > 0.15' is broken at the goal (z = 0.1)",
    ],
    "reach_a_goal.py": ["reached at [ 0.4  -0.45  0.3 ] touched: False"],
    "maximise_rewards.py": ["high up: reached", "near a point: reached", "and low: reached"],
    "walk_a_go2.py": ["pitch 0.2", "height 0.2", "vx 1.", "lying, damped"],
    "pick_and_place_tree.py": ["pick: reached", "carry: reached", "place: reached"],
    "publish_a_goal.py": ["reached"],
}


@pytest.mark.live
@pytest.mark.parametrize("script", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example(script, request, robot_file):
    if script == "pick_and_place_tree.py":
        pytest.importorskip("zs_robot_interfaces", reason="run make interfaces")
        bench = request.getfixturevalue("bench")
        timeouts = {"joint_states": 0.5}
        bench.start("sim", robot="ur5e_cube")
        bench.start("runtime", robot=robot_file("ur5e_cube", timeouts=timeouts))
        bench.expect("idle")
    elif "rclpy" in (EXAMPLES / script).read_text():
        StandIn(bench := request.getfixturevalue("bench"))
        robot = robot_file(timeouts={"joint_states": 5.0}, limits={"max_lead": 3.0})
        bench.start("runtime", robot=robot)
    output = subprocess.check_output([sys.executable, EXAMPLES / script], text=True, timeout=120)
    for line, expected in zip(output.splitlines(), OUTPUTS[script], strict=True):
        assert expected in line
