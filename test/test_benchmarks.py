import importlib.util
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
OPTIONAL = {"baselines": "mink", "mink_baseline": "mink", "legged_peers": "rsl_rl"}


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.py")))
def test_a_benchmark_imports_and_says_what_it_measures(name, monkeypatch):
    if name in OPTIONAL:
        pytest.importorskip(OPTIONAL[name])
    monkeypatch.syspath_prepend(FOLDER)
    spec = importlib.util.spec_from_file_location(f"benchmark_{name}", FOLDER / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    assert module.__doc__


@pytest.mark.slow
def test_a_specialist_trains_with_the_present_learner(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    benchmark = importlib.import_module("legged_break_even")
    monkeypatch.setattr(benchmark, "INTERVAL", 2)
    [(seconds, reward)] = benchmark.specialist_curve("height > 0.2", target=0.0)
    assert seconds > 0
    assert 0 < reward <= 1
