"""The tables of `zs-robot reproduce`."""

from operator import mul
from statistics import fmean

from table_format import FINE, MM, PERCENT, PLAIN, ROBOTS, TENTHS, WHOLE, Result, Unit, markdown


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
