"""The node at a high rate, and the benchmarks' own parts. No test here depends on a time."""

import time
from pathlib import Path

import numpy as np
import pytest
import torch
from dds import StandIn, goal
from published import Published, mixed_tasks, paper_networks
from stopwatch import Stopwatch
from ticks import Bench

from zs_robot.fb.losses import forward_backward_loss
from zs_robot.ros.reporting import TickTimer

GOAL = np.array([0.4, -0.2, 0.3])


def test_a_node_at_500_hz_reads_its_states_reaches_a_goal_and_holds_no_torch(bench, runtime):
    driver, process = StandIn(bench), runtime(rate=500.0, device="cpu")
    bench.expect("idle")
    bench.send("goal_point", goal(GOAL))
    bench.expect("reached")
    assert np.linalg.norm(driver.tool - GOAL) < 0.002
    assert "libtorch" not in Path(f"/proc/{process.pid}/maps").read_text()


@pytest.mark.parametrize(("late", "work", "sent"), [(0, 1, 12), (3, 7, 12), (5, 10, 15)])
def test_a_command_leaves_at_a_fixed_time_unless_the_work_runs_over(monkeypatch, late, work, sent):
    """Times are in tenths of a millisecond, from the start of the period."""
    now = [late / 1e4]
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: sum(now))
        patch.setattr(time, "sleep", now.append)
        timer = TickTimer(500.0)
        with timer.tick(until_next=0.002 - now[0]):
            time.sleep(work / 1e4)
            timer.wait()
        assert timer.figures()["tick_max_ms"] == pytest.approx(work / 10)
    assert sum(now) == pytest.approx(sent / 1e4)


def test_the_baselines_loss_pulls_f_as_ours_does():
    """They differ in the pairs on the diagonal, which matter less as the batch grows."""
    torch.manual_seed(0)
    agent = Published(paper_networks(5, 2, 3, dimension=4, width=16), discount=0.0)
    states, actions, next_states = torch.randn(1000, 5), torch.rand(1000, 2), torch.randn(1000, 5)
    tasks, arrived = mixed_tasks(agent.backward, next_states), agent.backward(next_states)
    ours = sum(
        forward_backward_loss(forward, arrived, forward, arrived, 0.0)
        for forward in agent.forward(states, actions, tasks)
    )
    theirs, weight = agent.critic_loss(states, actions, next_states, tasks), agent.forward.twins[0]
    slopes = [torch.autograd.grad(loss, weight.head[-1].weight)[0] for loss in (ours, theirs)]
    assert (slopes[0] - slopes[1]).norm() < 0.02 * slopes[0].norm()


def test_the_runtimes_benchmark_still_runs():
    bench = Bench(Stopwatch(effort=0.01))
    times = bench.forward_times() | bench.inference_times(2000)
    assert {"forward", "forward_eager", "samples_to_z", "samples_eager"} <= set(times)
    assert len(bench.tick_times("policy", ["goal"])) > 30
