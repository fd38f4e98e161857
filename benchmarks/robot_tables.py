"""The tables of the robots' scores."""

from collections.abc import Sequence
from statistics import fmean

from table_format import (
    DEGREES,
    FINE,
    FINE_MM,
    MM,
    MPS,
    MS,
    PERCENT,
    PLAIN,
    RAD,
    RADPS,
    REACHING,
    SECONDS,
    US,
    Result,
    Unit,
    markdown,
)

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
