"""`make gpu-report`: its steps, their deadlines, and the way from its file to the docs' table."""

import json

import gpu_report
import pytest
import tables


def test_failures_and_a_missed_deadline_are_kept_and_spare_the_other_steps(tmp_path, monkeypatch):
    def printing(figures):
        return ["-c", f"print('compiling'); print({json.dumps(figures)!r})", "--json"]

    stages = [
        {
            "test_good": ["-c", "print('3 passed, 1 skipped, 9 deselected in 2.0s')"],
            "test_silent": ["-c", "raise SystemExit('no such kernel')"],
        },
        {"speed": printing({"update_fp32": 6.3, "update_bf16": None})},
        {"go2_score": printing({"velocity": {"error_mps": 0.08}})},
        {"go2": ["-c", "import time; time.sleep(60)"]},
    ]
    monkeypatch.setattr(gpu_report, "stages", lambda *_: stages)
    monkeypatch.setattr(gpu_report, "DEADLINES", (60, 60, 60, 0.1))
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "A GPU")
    monkeypatch.setattr("sys.argv", ["", "--out", str(tmp_path / "gpu.json")])
    with pytest.raises(SystemExit, match="True"):
        gpu_report.main()
    steps = json.loads((tmp_path / "gpu.json").read_text())["steps"]
    assert steps["test_silent"]["output"] == "no such kernel\n"
    assert steps["go2"]["summary"] == "not done in time"
    cells = [row.split(" | ")[1] for row in tables.render("gpu", tmp_path).split("\n")[3:-2]]
    assert [cell.strip(" |") for cell in cells] == [
        *("3 passed, 1 skipped", "failed", "6.3×", "not measured", "0.080 m/s", "not measured")
    ]


def test_every_file_with_a_gpu_test_is_run_within_eight_minutes(tmp_path):
    stages = gpu_report.stages("cuda", tmp_path)
    assert {"test_learning", "test_losses", "test_runtime", "test_warp"} <= stages[0].keys()
    assert len(stages) == len(gpu_report.DEADLINES)
    assert max(gpu_report.DEADLINES) < 8 * 60 - 10  # it takes a few seconds to import torch
