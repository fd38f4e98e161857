"""Write the result tables of docs/ from the JSON files in benchmarks/results/.

    python benchmarks/tables.py

A page has `<!-- table: NAME -->` above each such table, and `<!-- end -->` below it. `TABLES` says
which files a table is made from. It is left as it is until all of them have been written.
"""

import json
import re
from functools import partial
from pathlib import Path

from experiment_tables import (
    four_rooms,
    highway,
    imitation,
    itd_rewards,
    maze,
    methods,
    new_task,
    pacman,
    pixels,
    prediction,
    successor_states,
    transfer,
    visr_grid,
    walker,
)
from robot_tables import (
    ARM_TASKS,
    BASE_TASKS,
    baselines,
    legged,
    legged_baselines,
    legged_formulas,
    reaching,
    tabletop,
    tabletop_formulas,
)
from speed_tables import break_even, gpu, legged_times, peers, speed_of_learning, speed_of_runtime
from table_format import (
    FINE,
    MODES,
    REACHING,
    TENTHS,
)

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
REGION = re.compile(r"(?<=<!-- table: )(\S+) -->\n(.*?)(?=<!-- end -->)", re.S)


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
    "go2-break-even": (break_even, "go2-break-even"),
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
