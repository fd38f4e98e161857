"""The pretraining job: collect, learn, evaluate, and write the model folder."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import numpy as np
import torch

from zs_robot.control.guide import Mode
from zs_robot.data.transitions import Transitions
from zs_robot.errors import InputError
from zs_robot.evaluation.kinds import validation_scores
from zs_robot.learning import processes
from zs_robot.learning.checkpoint import Checkpoint, Run
from zs_robot.learning.device import choose_device, has_bfloat16
from zs_robot.learning.forward_backward import ForwardBackward
from zs_robot.learning.gathering import gather
from zs_robot.learning.initial_weights import initial_weights, spread_evenly
from zs_robot.learning.job import DEFAULT_MINUTES, Job, Progress
from zs_robot.learning.reservoir import CAPACITY
from zs_robot.learning.run_folder import RunFolder
from zs_robot.learning.settings import load_recipe
from zs_robot.learning.training import follow, train
from zs_robot.model.folder import Manifest, Model, read_manifest
from zs_robot.robots.kinds import load_robot
from zs_robot.workers import usable_cores

_EPISODES_A_MINUTE, _MAX_EPISODES = 2, 100


class _Start(NamedTuple):
    """All that a process needs to begin learning."""

    run: Run
    data: Transitions
    even: Transitions
    weights: dict[str, np.ndarray]
    checkpoint: Checkpoint | None


def pretrain(job: Job, report: Callable[[Progress], None] = lambda _: None) -> Manifest:
    """Run `job`, calling `report` about twice a second. Resuming a finished job does nothing."""
    began = time.monotonic()
    folder, device, run = RunFolder(job.out), choose_device(job.device), _new_run(job)
    if job.resume and folder.finished and not job.overwrite:
        processes.hand_out(lambda: None)
        return read_manifest(job.out)
    with folder.claim(job):
        checkpoint = None
        if job.resume and folder.checkpoint.exists():
            checkpoint = Checkpoint(folder.checkpoint)
            run = _resumed_run(job, run, checkpoint.run)
        else:
            _store(gather(job, run, report), run, folder)
        data = Transitions.load(folder.dataset, run.robot)

        rng = np.random.default_rng(run.seed)
        even = spread_evenly(run.robot, data, rng)
        weights = (
            checkpoint.weights if checkpoint else initial_weights(run.robot, even, run.recipe, rng)
        )
        start = _Start(run, data, even, weights, checkpoint)
        processes.hand_out(lambda: start._replace(data=data.sample(CAPACITY, rng)))
        learner = _make_learner(start, device)
        run = run.model_copy(update={"seconds": run.seconds + time.monotonic() - began})
        run = train(learner, run, folder, report)

        trained = time.monotonic()

        def announce(stage: str, goal_error: float | None = None) -> None:
            seconds = run.seconds + time.monotonic() - trained
            report(Progress(stage, seconds, 60 * run.minutes, run.updates, goal_error))

        model = Model(run.robot, run.recipe.architecture, learner.export())
        results = _validate(model, run, lambda: announce("evaluating"))
        model.save(job.out, _settings(run, data, device), results)
        folder.checkpoint.unlink()
        announce("finished", results["policy"]["goal"]["median_error_m"])
    return read_manifest(job.out)


def assist(job: Job) -> None:
    """In another of torchrun's processes, learn along with the one that runs `pretrain`."""
    if start := processes.receive():
        follow(_make_learner(start, choose_device(job.device)))


def _new_run(job: Job) -> Run:
    robot = load_robot(job.robot)
    return Run(
        description=robot.description,
        mjcf=robot.mjcf,
        method=job.method,
        recipe=load_recipe(job.method, robot, job.recipe),
        seed=job.seed,
        minutes=job.minutes or DEFAULT_MINUTES,
    )


def _resumed_run(job: Job, asked: Run, stored: Run) -> Run:
    if asked.robot != stored.robot:
        raise InputError(f"the run in {job.out} began with a robot other than '{job.robot}'")
    if job.recipe and asked.recipe != stored.recipe:
        raise InputError(f"the run in {job.out} began with a recipe other than {job.recipe}")
    return stored.model_copy(update={"minutes": job.minutes or stored.minutes})


def _store(parts: list[Transitions], run: Run, folder: RunFolder) -> None:
    folder.checkpoint.unlink(missing_ok=True)
    parts[0].save(folder.dataset, run.robot, parts[1:])


def _make_learner(start: _Start, device: torch.device) -> ForwardBackward:
    run, data, even, weights, checkpoint = start
    # At these sizes a second thread gains little on two cores, and loses much if one is busy.
    torch.set_num_threads(int(np.clip(usable_cores() // (2 * processes.neighbours()), 1, 4)))
    torch.manual_seed(run.seed + run.updates + 1_000_000_007 * processes.rank())
    learner = ForwardBackward(run.robot, data, even, run.recipe, weights, device)
    if checkpoint:
        checkpoint.restore(learner.optimiser)
    return learner


def _validate(model: Model, run: Run, advance: Callable[[], None]) -> dict[str, Any]:
    count = int(np.clip(_EPISODES_A_MINUTE * run.minutes, 1, _MAX_EPISODES))
    return {mode: validation_scores(model, mode, count, advance) for mode in get_args(Mode)}


def _settings(run: Run, data: Transitions, device: torch.device) -> dict[str, Any]:
    return run.model_dump(include={"method", "recipe", "seed", "minutes", "updates"}) | {
        "transitions": len(data),
        "device": device.type,
        "cores": usable_cores(),
        "processes": processes.count(),
        "bfloat16": has_bfloat16(device),
    }
