"""The pretraining job: collect, learn, evaluate, and write the model folder."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.device import choose_device, has_bfloat16, keep_freed_memory
from zs_robot.fb.job import DEFAULT_MINUTES, ON_POLICY, Job, Metric, Progress, Report
from zs_robot.fb.model_folder import Manifest, read_manifest
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Source
from zs_robot.fb.model_free.setup import EnvironmentSetup
from zs_robot.fb.on_policy.setup import OnPolicySetup
from zs_robot.fb.run_folder import RunFolder
from zs_robot.fb.setup import Start, TrainingSetup, robot_setup
from zs_robot.fb.trainer import follow, train
from zs_robot.schema import validate
from zs_robot.workers import usable_cores


def pretrain(
    job: Job,
    report: Report = lambda _: None,
    setup: TrainingSetup | None = None,
    began: float | None = None,
) -> Manifest:
    """Run `job`, calling `report` about twice a second.

    Resuming a finished job only checks that its model is the one asked for. A time budget counts
    from `began`, on `time.monotonic`, or else from now.
    """
    began = began or time.monotonic()
    folder, device = RunFolder(job.out), choose_device(job.device)
    setup = setup or (environment_setup(job, job.env) if job.env else robot_setup(job))
    if job.simulator == "warp" and not setup.runs_on_warp:
        raise InputError("--simulator warp is for robots of the kinds mujoco and tabletop")
    if job.resume and folder.finished and not job.overwrite:
        manifest = read_manifest(job.out)
        setup.check_finished(manifest)
        processes.send_to_each(lambda: None)
        return manifest
    with folder.claim(job):
        checkpoint = Checkpoint(folder.checkpoint) if folder.resumes(job) else None
        run = _resumed_run(job, setup, checkpoint.run) if checkpoint else _new_run(job, setup)
        _prepare_torch(run)
        learner = setup.begin(run, checkpoint, device, report)
        if checkpoint:
            checkpoint.restore(learner)
        run = run.model_copy(update={"seconds": run.seconds + time.monotonic() - began})
        run, metrics = train(learner, run, folder, report, setup.validate)

        trained = time.monotonic()

        def announce(stage: str, metrics: tuple[Metric, ...] = ()) -> None:
            seconds = run.seconds + time.monotonic() - trained
            report(Progress(stage, seconds, run.time_budget, run.updates, metrics))

        final = setup.finish(learner, run, _record(run, device), lambda: announce("evaluating"))
        folder.checkpoint.unlink()
        announce("finished", final or metrics)
    return read_manifest(job.out)


def pretrain_agent(
    environment: Source,
    out: str | Path,
    *,
    method: str = "fb",
    updates: int | None = None,
    minutes: float | None = None,
    recipe: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
) -> Agent:
    """`zs-robot pretrain --env`, for an ID, an environment, or a function that makes one."""
    budget = {"updates": updates, "minutes": minutes, "resume": resume, "overwrite": overwrite}
    job = validate(Job, {"out": out, "method": method, "seed": seed, "device": device} | budget, "")
    pretrain(job, setup=environment_setup(job, environment, recipe))
    return Agent.load(job.out)


def environment_setup(
    job: Job, source: Source, changes: Mapping[str, Any] | None = None
) -> TrainingSetup:
    """The set-up of the job's method in an environment, with `changes` to its recipe."""
    return (OnPolicySetup if job.method == ON_POLICY else EnvironmentSetup)(job, source, changes)


def assist(job: Job) -> None:
    """The job of each torchrun process but the first: learn in step with it, and write nothing."""
    start: Start | None = processes.receive()
    if start:
        _prepare_torch(start.run)
        learner = start.make_learner(choose_device(job.device))
        if start.checkpoint:
            start.checkpoint.restore(learner)
        follow(learner)


def _new_run(job: Job, setup: TrainingSetup) -> Run:
    updates = job.updates or (None if job.minutes else setup.default_updates)
    return Run(
        setup=setup.settings(),
        method=job.method,
        seed=job.seed,
        minutes=None if updates else job.minutes or DEFAULT_MINUTES,
        planned_updates=updates,
    )


def _resumed_run(job: Job, setup: TrainingSetup, stored: Run) -> Run:
    job.require_method(stored.method)
    setup.resume(stored)
    if job.minutes or job.updates:
        return stored.model_copy(update={"minutes": job.minutes, "planned_updates": job.updates})
    return stored


def _prepare_torch(run: Run) -> None:
    # For small batches a second thread gains little on two cores, and loses much if one is busy.
    torch.set_num_threads(int(np.clip(processes.own_cores() // 2, 1, 4)))
    torch.manual_seed(run.seed + run.updates + 1_000_000_007 * processes.rank())
    keep_freed_memory()


def _record(run: Run, device: torch.device) -> dict[str, Any]:
    """The manifest's `training` entry."""
    return run.model_dump(include={"method", "seed", "minutes", "updates"}) | {
        "recipe": run.setup["recipe"],
        "device": device.type,
        "cores": usable_cores(),
        "processes": processes.count(),
        "bfloat16": has_bfloat16(device),
    }
