"""Write the result tables of docs/ from the JSON files in benchmarks/results/.

    python benchmarks/tables.py

A page has `<!-- table: NAME -->` above each such table, and `<!-- end -->` below it. `TABLES` says
which files a table is made from. It is left as it is until all of them have been written.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import partial
from operator import mul
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
REGION = re.compile(r"(?<=<!-- table: )(\S+) -->\n(.*?)(?=<!-- end -->)", re.S)
MODES = ("assisted", "policy")
REACHING = ("ur5e", "so101", "turtlebot3")
ROBOTS = {"ur5e": "UR5e", "turtlebot3": "TurtleBot3"}

Result = dict[str, Any]


class Unit(NamedTuple):
    """The way in which a figure is printed."""

    suffix: str = ""
    decimals: int = 2
    scale: float = 1

    def number(self, value: float) -> str:
        """The scaled value, without the suffix."""
        rounded = round(self.scale * value, self.decimals) + 0.0  # adding 0 turns −0 into 0
        return f"{rounded:,.{self.decimals}f}".replace("-", "−")

    def value(self, value: float) -> str:
        """The scaled value, with the suffix."""
        return self.number(value) + self.suffix

    def interval(self, figures: Result, key: str) -> str:
        """A figure and its confidence interval. A dash if it was not measured."""
        if figures.get(key) is None:
            return "–"
        lower, upper = map(self.number, figures[f"{key}_ci"])
        return f"{self.value(figures[key])} [{lower}, {upper}]"

    def spread(self, figures: Result, key: str) -> str:
        """A mean over seeds, and their range."""
        seeds = figures[f"{key}_by_seed"]
        lower, upper = self.number(min(seeds)), self.number(max(seeds))
        return f"{self.value(figures[key])} ({lower} to {upper})"


WHOLE, TENTHS, PLAIN, FINE = (Unit(decimals=decimals) for decimals in range(4))
PERCENT, DEGREES = Unit("%", 1, 100), Unit("°", 1, 180 / math.pi)
SECONDS = Unit(" s")
MM, FINE_MM = Unit(" mm", 1, 1000), Unit(" mm", 2, 1000)
MPS, RAD, RADPS = Unit(" m/s", 3), Unit(" rad", 3), Unit(" rad/s", 3)
US, MS, RATIO = Unit(" µs", 0), Unit(" ms", 1, 1e-3), Unit("×", 1)  # times are in microseconds


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


# The scores of `zs-robot eval`. Each task is (key, title, {figure's key: (title, unit)}).

SUCCESS = {"success": ("Success", PERCENT)}
RETURN = {"score": ("Return", FINE), "score_other_z": ("With another task's z", FINE)}
PATH = {
    "refused": ("Refused before moving", PERCENT),
    "rms_m": ("RMS error of the others", FINE_MM),
}
ARM_TASKS = [
    ("goal", "Position, 10 s", {
        "median_error_m": ("Median error", FINE_MM),
        "within_2mm": ("Within 2 mm, and still", PERCENT),
        "within_2mm_if_reachable": ("The same, where a way is known", PERCENT),
        "within_1cm": ("Within 1 cm", PERCENT),
    }),
    ("pose", "Pose, 15 s", {
        "success": ("Within 2 mm and 1°", PERCENT),
        "success_if_reachable": ("The same, where a way is known", PERCENT),
        "within_1cm_5deg": ("Within 1 cm and 5°", PERCENT),
        "median_error_m": ("Median error", FINE_MM),
        "median_error_rad": ("Median angle", DEGREES),
    }),
    ("obstacle", "Goal behind an obstacle, 15 s", {
        "success": ("Within 2 mm", PERCENT),
        "within_1cm": ("Within 1 cm", PERCENT),
    }),
    ("zone", "Zone across the way, 15 s", SUCCESS | {"entered": ("Entered", PERCENT)}),
    ("formula", "Formula of 15 families, 15 s", SUCCESS | {
        "near_best_pose": ("Within 1 cm and 3° of a best pose", PERCENT),
    }),
    ("cup", "Cup round obstacles, 20 s", {
        "success": ("Within 2 mm and 1°", PERCENT),
        "within_1cm_5deg": ("Within 1 cm and 5°", PERCENT),
        "constraint_kept": ("Constraint kept", PERCENT),
    }),
    ("tracking", "Moving target", {"rms_m": ("RMS error", MM)}),
    ("ball", "Ball that comes at the arm", {
        "success": ("No contact", PERCENT),
        "returned": ("Back at the goal afterwards", PERCENT),
    }),
    ("path", "Circle and square at 0.1 m/s", PATH),
    ("limits", "Path near a joint's limit", PATH),
    ("reward", "Reward from 1,000 samples, 10 s", SUCCESS),
    ("return", "Nine reward families, 10 s", RETURN),
    ("feedback", "Hidden bump from feedback, 60 s", SUCCESS),
]  # fmt: skip
BASE_TASKS = [
    ("goal", "Pose on an open floor", {
        "success": ("Within 5 cm and 5°, in time", PERCENT),
        "within_5cm_5deg": ("The same, with 10 s more", PERCENT),
        "median_error_m": ("Median error by odometry", MM),
        "true_median_m": ("Median true error", MM),
        "true_median_rad": ("Median true angle", DEGREES),
        "true_p95_m": ("95th percentile of the true error", MM),
        "median_time_ratio": ("Median time, over that of turn, drive, turn", PLAIN),
    }),
    ("room", "Goal in a room, 120 s", {"success": ("Within 5 cm", PERCENT)}),
    ("forbidden", "Reward with a forbidden region", SUCCESS),
    ("nearer", "The nearer of two equal rewards", SUCCESS),
    ("larger", "A small near reward, a large far one", SUCCESS),
    ("path", "Curved path of 4 m, at full speed", {"rms_m": ("RMS error", MM)}),
    ("return", "Five reward families, 30 s", RETURN),
    ("feedback", "Hidden hill from feedback, 180 s", SUCCESS),
]  # fmt: skip
FALLS = {"falls": ("Falls", PERCENT)}
POSTURE = {
    "height_error_m": ("Error of height", MM),
    "pitch_error_rad": ("Error of pitch", RAD),
    "roll_error_rad": ("Error of roll", RAD),
}
LEGGED_TASKS = [
    ("velocity", "Velocity, with a push", {
        "error_mps": ("Planar error", MPS),
        "slow_error_mps": ("Of the slow commands", MPS),
        "rms_error_mps": ("RMS planar error", MPS),
        "turn_error_radps": ("Error of `wz`", RADPS),
    } | FALLS),
    ("sprint", "The reward `vx`", {"speed_mps": ("Speed", MPS), "veer_rad": ("Veer", RAD)} | FALLS),
    ("posture", "Posture, standing", POSTURE | FALLS),
    ("posture_walking", "Posture, walking", POSTURE | FALLS),
    ("gait", "Straight walk", {
        "clearance_m": ("Height of a swing", MM),
        "swings_clear": ("Swings of 5 cm or more", PERCENT),
    }),
    ("stand", "Zero command", {
        "no_steps": ("No foot rises by 5 mm", PERCENT),
        "feet_still": ("No foot moves by 5 mm", PERCENT),
    }),
    ("reward", "Formulas", {
        "score": ("Share of the specialists' gain", PERCENT),
        "score_other_z": ("With another formula's z", PERCENT),
    } | FALLS),
    ("goal", "Pose, in `assisted`", {
        "success": ("Within 10 cm and 10°", PERCENT),
        "error_m": ("Mean error", MM),
    } | FALLS),
]  # fmt: skip


def score_rows(tasks: list[tuple], results: Sequence[Result], detours: bool) -> list[list[str]]:
    """A row for each figure, with a column for each result. The detours are the first result's."""
    rows = []
    for task, title, figures in tasks:
        columns = [result.get(task, {}) for result in results]
        counts = [column["episodes"] for column in columns if "episodes" in column]
        if not counts:
            continue
        before = [title, ", ".join(map(str, dict.fromkeys(counts)))]
        after = PERCENT.value(columns[0]["detours"]) if "detours" in columns[0] else ""
        for key, (name, unit) in figures.items():
            cells = [unit.interval(column, key) for column in columns]
            rows.append([*before, name, *cells] + [after] * detours)
            before, after = ["", ""], ""
    return rows


def reaching(tasks: list[tuple], *results: Result) -> str:
    """The scores of an arm or a base in both modes."""
    for result in results:  # returns are scored under `reward`
        if "score" in (reward := result.get("reward", {})):
            counts = {key: reward[f"score_{key}"] for key in ("episodes", "detours", "contacts")}
            result["return"] = reward | counts
    [(model, seed)] = {(result["model"], result["seed"]) for result in results}
    contacts = sum(r.get(task, {}).get("contacts", 0) for r in results for task, *_ in tasks)
    header = ["Task", "Episodes", "Figure", "`assisted`", "`policy`", "Detours"]
    table = markdown(header, score_rows(tasks, results, detours=True))
    return (
        f"{table}\n\nModel `{model}`, seed {seed}. Episodes with a contact: {contacts or 'none'}."
    )


BASELINE_ROWS = [  # the model, the task, the figure's key and unit, and its title
    ("ur5e", "goal", "within_2mm", PERCENT, "Position: within 2 mm"),
    ("ur5e", "goal", "mean_time_s", SECONDS, "Position: mean time"),
    ("ur5e", "zone", "success", PERCENT, "Zone: success"),
    ("ur5e", "formula", "success", PERCENT, "Formula: success"),
    ("ur5e", "pose", "success", PERCENT, "Pose: within 2 mm and 1°"),
    ("ur5e", "pose", "mean_time_s", SECONDS, "Pose: mean time"),
    ("ur5e", "cup", "success", PERCENT, "Cup: reached"),
    ("ur5e", "cup", "constraint_kept", PERCENT, "Cup: constraint kept"),
    ("ur5e", "tracking", "rms_m", MM, "Moving target: RMS error"),
    ("ur5e", "ball", "success", PERCENT, "Ball: no contact"),
    ("turtlebot3", "goal", "success", PERCENT, "TurtleBot3 pose: in time"),
    ("turtlebot3", "goal", "median_time_ratio", PLAIN, "TurtleBot3 pose: time ratio"),
    ("so101", "limits", "refused", PERCENT, "SO-101 near limits: refused"),
    ("so101", "limits", "rms_m", MM, "SO-101 near limits: RMS error"),
]


def baselines(rivals: Result, *ours: Result) -> str:
    """`assisted` beside its baselines, and the return lost with and without the model."""
    assisted = dict(zip(REACHING, ours, strict=True))
    for name, result in assisted.items():
        assert result["model"] == rivals[name]["no_model"]["model"], "measure the baselines again"
    rows = []
    for name, task, key, unit, title in BASELINE_ROWS:
        columns = assisted[name], rivals[name]["no_model"], rivals[name].get("mink", {})
        cells = [unit.interval(column.get(task, {}), key) for column in columns]
        rows.append([title, assisted[name][task]["episodes"], *cells])
    tick = rivals["ur5e"]["tick"]
    times = [US.value(1e6 * tick[f"{key}_s"]) for key in ("assisted", "no_model", "mink")]
    rows.append(["UR5e: CPU time of a tick, with its physics", "", *times])
    lost = [
        [task.capitalize(), *(FINE.interval(row, key) for key in ("assisted", "no_model", "ratio"))]
        for task, row in rivals["ur5e"]["return_lost"].items()
    ]
    return "\n\n".join(
        [
            markdown(["Task", "Episodes", "`assisted`", "No model", "mink"], rows),
            markdown(["Return lost", "`assisted`", "No model", "Ratio"], lost),
        ]
    )


def legged(result: Result) -> str:
    """The scores of a legged robot in both simulations."""
    simulations = [result[f"{name}_simulation"] for name in ("training", "second")]
    columns = [modes["policy"] | modes["assisted"] for modes in simulations]
    header = ["Task", "Episodes", "Figure", "First simulation", "Second simulation"]
    table = markdown(header, score_rows(LEGGED_TASKS, columns, detours=False))
    return f"{table}\n\nModel `{result['model']}`, seed {columns[0]['seed']}."


def legged_formulas(result: Result, specialists: Result, mpc: Result) -> str:
    """Each formula's mean reward, beside the baselines'."""
    reward = result["training_simulation"]["policy"]["reward"]
    rows, curves = [], {name: one["curve"] for name, one in specialists["formulas"].items()}
    for name, row in reward["by_formula"].items():
        returns = row["reward"], row["specialist"], mpc["returns"][name], row["other_z"]
        rows.append([f"`{row['formula']}`", *map(PLAIN.value, (*returns, row["standing"]))])
    header = ["Formula", "Its own z", "Specialist", "MPC", "Another's z", "Standing still"]
    best = [
        [max(point[2] for point in curve[:end]) for curve in curves.values()] for end in (1, 5, 7)
    ]
    first, last = (fmean(best[stage + 1]) - fmean(best[stage]) for stage in (0, 1))
    return (
        f"{markdown(header, rows)}\n\nEach is the mean of {reward['episodes'] // len(rows)} "
        f"episodes, or for MPC of {mpc['episodes'] // len(rows)}. On average, a specialist gained "
        f"{FINE.value(first)} in the first two thirds of its training, and {FINE.value(last)} in "
        "the last."
    )


def legged_baselines(result: Result, trained: Result, frozen: Result, mpc: Result) -> str:
    """The scores of the suite of rewards."""
    scored = {
        "The shipped model": result["training_simulation"]["policy"]["reward"],
        "A model of 800 updates, which is 10 minutes of one core": trained["reward"],
        "The same, with B left at its start": frozen["reward"],
        f"MPC, with {mpc['samples']:.0f} samples in {MS.value(1e6 * mpc['plan_s'])} a tick": mpc,
    }
    rows = [
        [
            name,
            one["episodes"],
            PERCENT.interval(one, "score") if "score_ci" in one else PERCENT.value(one["score"]),
        ]
        for name, one in scored.items()
    ]
    return markdown(["Controller", "Episodes", "Share of the specialists' gain"], rows)


def tabletop(results: Result) -> str:
    """The successes of the tabletop models and of the baselines, with the number of episodes."""
    runs = {
        "assisted": "`ur5e_cube`, `assisted`",
        "policy": "`ur5e_cube`, `policy`",
        "scripted_grasp": "Scripted grasp",
        "scripted_push": "Scripted push",
        "mpc": "Sampling MPC, one core",
        "so101_assisted": "`so101_cube`, `assisted`",
        "so101_policy": "`so101_cube`, `policy`",
        "panda_assisted": "Panda with the UR5e's model, `assisted`",
        "panda_policy": "Panda with the UR5e's model, `policy`",
    }
    tasks, whole = ("place", "push", "knocked"), Unit("%", 0, 100)

    def row(title: str, result: Result, key: str = "success") -> list[str]:
        done = [result[task] for task in tasks if task in result]
        cells = [
            f"{whole.interval(result[task], key)} of {result[task]['episodes']}, "
            f"{result[task]['median_time_s']:.0f} s" if task in result else "–"
            for task in tasks
        ]  # fmt: skip
        return [title, *cells, str(sum(figures["contacts"] for figures in done))]

    rows = [row(title, results[name]) for name, title in runs.items() if name in results]
    other = [whole.interval(results["policy"][task], "success_other_z") for task in tasks]
    rows.insert(2, ["`policy`, with another task's z", *other, "–"])
    return markdown(["", "Place", "Push", "Knocked away", "Forbidden contacts"], rows)


def tabletop_formulas(results: Result) -> str:
    """Each formula's mean reward in `policy` mode, and the scores if there are specialists."""
    reward, keys = results["formulas"]["reward"], ("reward", "specialist", "other_z", "standing")
    rows = [
        [f"`{row['formula']}`", *(PLAIN.value(row[key]) if key in row else "–" for key in keys)]
        for row in reward["by_formula"].values()
    ]
    table = markdown(["Formula", "Its own z", "Specialist", "Another's z", "Left alone"], rows)
    note = f"Each is the mean of {reward['episodes'] // len(rows)} starts. "
    if reward["score"] is None:
        return f"{table}\n\n{note}No specialists have been trained, so there is no `score`."
    keys = ("score", "score_other_z", "share_of_bound")
    own, other, bound = (PLAIN.interval(reward, key) for key in keys)
    return f"{table}\n\n{note}`score` is {own}, `score_other_z` {other}, `share_of_bound` {bound}."


def legged_times(result: Result) -> str:
    """The times of a legged robot's runtime."""
    names = {
        "formula_to_z": ("A formula's text to z_R", MS),
        "tick": ("A tick in `policy` mode", US),
        "forward_eager": ("The actor's layers alone, in eager torch", US),
    }
    rows = [
        [name, *(unit.value(1e6 * result["times"][f"{key}_p{share}"]) for share in (50, 99))]
        for key, (name, unit) in names.items()
    ]
    return markdown([f"On one core of an {result['processor']}", "Median", "p99"], rows)


def peers(result: Result) -> str:
    """The Go2's pretraining beside PPO libraries."""
    rates = result["steps_per_second"]
    names = {
        "ours": "Ours",
        "rsl_rl_bf16": "rsl_rl, with its mixed precision turned on",
        "rsl_rl": "rsl_rl",
        "stable_baselines3": "stable-baselines3",
        "simulation": "The simulation, with no learner",
    }
    rows = [
        [name, WHOLE.value(rates[key]), PLAIN.value(rates["ours"] / rates[key]) + "×"]
        for key, name in names.items()
    ]
    return markdown(["Learner", "Steps a second", "Ours, as a ratio"], rows)


def gpu(result: Result) -> str:
    """What `make gpu-report` found."""
    steps = result["steps"]

    def figure(step: str, unit: Unit, *keys: str) -> str:
        found = steps.get(step, {}).get("figures")
        for key in keys:
            found = found and found[key]
        return "not measured" if found is None else unit.value(found)

    simulator = "MuJoCo Warp" if result["warp"] else "MuJoCo on the CPU"
    error = Unit(" m/s", 3), "velocity", "error_mps"
    rows = [
        [
            f"`{name}.py`",
            re.split(r", \d+ deselected| in ", step["summary"])[0] if step["passed"] else "failed",
        ]
        for name, step in steps.items()
        if name.startswith("test_")
    ]
    rows += [
        ["An arm's update in fp32, over the eager baseline", figure("speed", RATIO, "update_fp32")],
        ["The same with bf16", figure("speed", RATIO, "update_bf16")],
        [
            f"A Go2's velocity error after two minutes, with {simulator}",
            figure("go2_score", *error),
        ],
        ["That of the shipped Go2, from a CPU", figure("shipped_go2_score", *error)],
    ]
    return markdown([result["device"], ""], rows)


def speed_of_learning(result: Result) -> str:
    """The time of one update."""
    times = result["microseconds"]
    names = {
        "update_baseline": "The baseline",
        "update_paper_networks": "The baseline, on the paper's networks of that width",
        "update_fp32_plain_kernels": "Ours in fp32, with torch's plain kernels",
        "update_fp32": "Ours in fp32",
        "update_bf16": "Ours with bf16",
    }
    rows = [
        [name, MS.value(times[key]), RATIO.value(times["update_baseline"] / times[key])]
        for key, name in names.items()
        if key in times
    ]
    return markdown(["Update", "Time", "Speed-up"], rows)


def speed_of_runtime(result: Result) -> str:
    """The times of the arm's networks, of its reward inference, and of its ticks."""
    times = result["microseconds"]
    pairs = [
        ("The policy, for one state", "forward_eager", "forward", US),
        ("Its layers alone", "layers_eager", "layers", US),
        ("100,000 reward samples to z", "samples_eager", "samples_to_z", MS),
        ("The same, with the best points", "samples_eager", "samples_to_setpoint", MS),
    ]
    rows = [
        [name, unit.value(times[a]), unit.value(times[b]), RATIO.value(times[a] / times[b])]
        for name, a, b, unit in pairs
    ]
    rows.append(["A new goal to z", "", US.value(times["goal_to_z"]), ""])
    kinds = {"": "Goals, poses, rewards and obstacles", "_goal": "Goals alone", "_path": "Paths"}
    ticks = [
        [name, *(US.value(times[f"tick_{m}{kind}_p{p}"]) for m in MODES for p in (50, 99))]
        for kind, name in kinds.items()
        if f"tick_policy{kind}_p50" in times
    ]
    return "\n\n".join(
        [
            markdown(["Step", "Eager torch", "Ours", "Speed-up"], rows),
            markdown(["Ticks of", "`assisted` median", "p99", "`policy` median", "p99"], ticks),
        ]
    )


# The experiments of `zs-robot reproduce`


def successor_states(result: Result) -> str:
    """The errors of the tabular algorithms."""
    names = {
        "forward_td": ("M, by forward TD", "(I − γP)⁻¹"),
        "backward_td": ("M, by backward TD", "(I − γP)⁻¹"),
        "low_rank_against_svd": (
            "M of rank 4: F by forward, B by backward TD",
            "The truncated SVD",
        ),
        "reward_vector": ("B(R), as a running mean", "E[rB]"),
        "chequerboard_low_rank": ("V = F·B(R), for a chequerboard reward", "The exact V"),
        "chequerboard_mixed": ("V = F·B(R) + v", "The exact V"),
    }
    rows = [[*row, Unit("%", 2, 100).value(result["error"][key])] for key, row in names.items()]
    return markdown(["Learned", "Against", "Relative error"], rows)


def four_rooms(result: Result) -> str:
    """The scores by dimension."""
    rows = [
        [dimension, *(FINE.spread(row, key) for key in ("value_ratio", "greedy_value_ratio"))]
        for dimension, row in result["by_dimension"].items()
    ]
    return markdown(["d", "Softmax", "Argmax"], rows)


def visr_grid(result: Result) -> str:
    """VISR and its control, with and without GPI."""
    rows = [
        [f"`{name}`{gpi}", *(PLAIN.spread(result[name], r + key) for r in ("in_span", "boxes"))]
        for name in ("visr", "visr-random")
        for key, gpi in (("", ""), ("_with_gpi", ", with GPI"))
    ]
    return markdown(["Method", "φ·w, in the model's span", "The sum of two 4 × 4 boxes"], rows)


def maze(result: Result) -> str:
    """The goals and the composite rewards."""
    names = {
        "avoid": "A goal, and a forbidden disc on the way",
        "nearer_of_two": "The nearer of two equal goals",
        "small_near_or_large_far": "A small reward nearby, or a large one far off",
    }
    rows = [
        [
            name,
            PLAIN.spread(result[key], "return_ratio"),
            PERCENT.value(result[key]["ends_as_planned"]),
        ]
        for key, name in names.items()
    ]
    table = markdown(["Reward", "Return over value iteration's", "Ends at the same place"], rows)
    entered = PERCENT.value(result["avoid"]["trespasses"])
    reached = PERCENT.spread(result, "goals_reached")
    return (
        f"{table}\n\nThe forbidden disc is entered in {entered} of episodes."
        f" Of {result['episodes']:,} plain goals, {reached} are reached."
    )


def pacman(result: Result) -> str:
    """The share of pellets reached."""
    names = {"success": "FB", "random_success": "Random actions"}
    rows = [[name, PERCENT.interval(result, key)] for key, name in names.items()]
    return markdown(["Policy", f"Within 6 pixels, of {result['episodes']} episodes"], rows)


def methods(result: Result) -> str:
    """The ranking of the methods."""
    rows = [
        [
            f"`{row['method']}`",
            " to ".join(map(WHOLE.value, dict.fromkeys(row["rank_ci"]))),
            FINE.interval(row, "gain"),
            MM.interval(row["goal"], "median_error_m"),
        ]
        for row in result["ranking"]
    ]
    return markdown(["Method", "Rank", "Gain", "Median goal error"], rows)


def walker(result: Result) -> str:
    """The returns of the four tasks."""
    tasks = [result[task] for task in ("stand", "walk", "run", "flip")]
    rows = [
        ["FB, zero-shot", *(WHOLE.interval(task, "fb") for task in tasks)],
        ["Published FB, on ExORL's RND data", *(task["published_fb"] for task in tasks)],
    ]
    header = ["Return", "Stand", "Walk", "Run", "Flip"]
    if "share_of_td3" not in result:
        return markdown(header, rows)
    rows.insert(1, ["TD3", *(WHOLE.value(task["td3"]) for task in tasks)])
    share = PERCENT.value(result["share_of_td3"])
    return f"{markdown(header, rows)}\n\nOn average FB earns {share} of TD3."


def imitation(result: Result) -> str:
    """The returns of imitators."""
    places = {"front": "x = 0.45", "high": "z = 0.6", "lane": "y = 1", "aisle": "x = −0.8"}
    columns = ("policy", "assisted", "reward_alone", "bc")
    rows = [
        [name, places.get(key, "A point"), *(PLAIN.value(row[column]) for column in columns)]
        for robot, name in ROBOTS.items()
        for key, row in result[robot]["imitation"].items()
    ]
    return markdown(["Robot", "Demonstrator", "`policy`", "`assisted`", "Reward alone", "BC"], rows)


def new_task(result: Result, reward: str, key: str, unit: Unit) -> str:
    """One figure of the ego's new task, by the kind of demonstrators."""
    rows = [
        [name, *(unit.spread(column, key) for column in result[robot][reward].values())]
        for robot, name in ROBOTS.items()
    ]
    return markdown(["Demonstrators", *map(str.capitalize, result["ur5e"][reward])], rows)


def transfer(result: Result) -> str:
    """The scores after a change of prices."""
    tasks = ("R+G", "R-G", "-R+G", "-R-G")
    rows = [
        [
            episodes,
            name,
            *(PLAIN.value(result[key][episodes][task]) for task in tasks),
            ", ".join(f"{score:g}" for score in published).replace("-", "−"),
        ]
        for key, name in (("psiphi", "ΨΦ"), ("sqilv2", "SQILv2"))
        for episodes, published in result[key]["published"].items()
    ]
    titles = [task.replace("-", "−") for task in tasks]
    return markdown(["Episodes", "Method", *titles, "The paper"], rows)


def itd_rewards(result: Result) -> str:
    """The returns of the inferred rewards."""
    shares = [  # of the most that an episode returns, which is 2
        fmean(map(mul, result[f"{key}_by_seed"], result["true_return_by_seed"])) / 2
        for key in result["published"]
    ]
    rows = {
        "Ours": [result[key] for key in result["published"]],
        "Ours, over the most that there is": shares,
        "The paper": result["published"].values(),
    }
    return markdown(
        ["Return", *map(str.upper, result["published"])],
        [[name, *map(PLAIN.value, row)] for name, row in rows.items()],
    )


def pixels(result: Result) -> str:
    """The returns while learning from pictures."""
    rows = [
        [name, *(PLAIN.spread(result[key], k) for k in ("at_first", "while_learning", "final"))]
        for key, name in (("psiphi", "ΨΦ"), ("rl", "RL"))
    ]
    return markdown(["Return", "First 64 episodes", "All episodes", "Greedy, at the end"], rows)


def highway(result: Result) -> str:
    """The first and the final returns."""
    names = {"psiphi": "ΨΦ", "rl": "RL", "rl+bc": "RL + BC", "sqilv2": "SQILv2", "bc": "BC"}

    def cell(figures: Result) -> str:
        return ", ".join(TENTHS.value(figures[k]) for k in ("at_first", "final") if k in figures)

    rows = [
        [setting.capitalize(), *(cell(result[setting][key]) for key in names)]
        for setting in ("single-task", "adversarial", "multi-task")
    ]
    return markdown(["Setting", *names.values()], rows)


def prediction(result: Result) -> str:
    """The share of other drivers' actions that are predicted."""
    ours = result["prediction"]
    rows = [
        [
            "Ours",
            *(PERCENT.value(ours[key]) for key in ("bc", "itd", "psiphi", "commonest_action")),
        ],
        ["The paper, on its Roundabout", *(f"≈ {x:.0%}" for x in ours["published"].values()), ""],
    ]
    return markdown(["Predicted right", "BC", "ITD", "ΨΦ", "The commonest action"], rows)


def both_modes(model: str, tasks: list[tuple]) -> tuple:
    """The entry of `TABLES` for a shipped arm or base."""
    return partial(reaching, tasks), *(f"eval/{model}-{mode}" for mode in MODES)


TABLES: dict[str, tuple] = {  # name: (the function, the files whose contents it takes)
    "ur5e": both_modes("ur5e", ARM_TASKS),
    "so101": both_modes("so101", ARM_TASKS),
    "turtlebot3": both_modes("turtlebot3", BASE_TASKS),
    "baselines": (baselines, "baselines", *(f"eval/{name}-assisted" for name in REACHING)),
    "go2": (legged, "go2"),
    "go2-formulas": (legged_formulas, "go2", "go2-specialists", "go2-mpc"),
    "go2-baselines": (legged_baselines, "go2", "go2-short", "go2-short-frozen-b", "go2-mpc"),
    "go2-times": (legged_times, "go2"),
    "tabletop": (tabletop, "tabletop"),
    "tabletop-formulas": (tabletop_formulas, "tabletop"),
    "peers": (peers, "peers"),
    "gpu": (gpu, "gpu"),
    "speed-learning": (speed_of_learning, "speed"),
    "speed-runtime": (speed_of_runtime, "speed"),
    "successor-states": (successor_states, "successor-states"),
    "four-rooms": (four_rooms, "four-rooms"),
    "visr-grid": (visr_grid, "visr-grid"),
    "continuous-maze": (maze, "continuous-maze"),
    "pacman": (pacman, "pacman"),
    "methods": (methods, "methods"),
    "walker": (walker, "walker"),
    "walker-replay": (walker, "walker-replay"),
    "imitation": (imitation, "psiphi-robots"),
    "sparse-task": (lambda r: new_task(r, "sparse", "episodes", TENTHS), "psiphi-robots"),
    "dense-task": (lambda r: new_task(r, "dense", "final_return", FINE), "psiphi-robots"),
    "transfer": (transfer, "psiphi-transfer"),
    "itd-rewards": (itd_rewards, "itd-rewards"),
    "pixels": (pixels, "psiphi-pixels"),
    "highway": (highway, "psiphi-highway"),
    "prediction": (prediction, "psiphi-highway"),
}


def render(name: str, folder: Path = RESULTS) -> str:
    """The text between a table's markers. A missing file raises FileNotFoundError."""
    function, *files = TABLES[name]
    results = [json.loads((folder / f"{file}.json").read_text()) for file in files]
    return f"\n{function(*results)}\n\n"


def main() -> None:
    """Rewrite every marked table."""

    def replacement(match: re.Match[str]) -> str:
        try:
            return f"{match[1]} -->\n{render(match[1])}"
        except FileNotFoundError as error:
            print(f"{match[1]} is left as it is: there is no {error.filename}")
            return match[0]

    for page in sorted(ROOT.glob("docs/*.md")):
        page.write_text(REGION.sub(replacement, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
