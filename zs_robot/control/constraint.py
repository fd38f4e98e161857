"""A constraint: conditions on a robot's features that must hold in every tick."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from zs_robot.errors import InputError
from zs_robot.tasks.formula import Formula

Features = Mapping[str, np.ndarray]
WAY_OUT = "clear the constraint, move the robot to where it holds, and set it again"
"""The advice for a robot that stands where its constraint is broken."""


class Constraint:
    """Conditions over the named `features`, split into the clauses that `and` joins.

    A comparison of equal values counts as true, so that a robot at rest keeps `vx >= 0`.
    """

    def __init__(self, conditions: Sequence[Formula], features: Collection[str]) -> None:
        self.conditions = tuple(conditions)
        try:
            whole = [condition.bind_condition(features) for condition in conditions]
            self._clauses = [clause for condition in whole for clause in condition.clauses()]
        except InputError as error:
            raise InputError(f"the constraint is refused: {error}") from None
        self.names = frozenset(name for condition in whole for name in condition.names)
        """The features that it depends on."""

    def margins(self, features: Features) -> np.ndarray:
        """The signed margins (n, k) of k comparisons, each in its own unit. Positive is good."""
        return np.concatenate([clause.margins(features) for clause in self._clauses], -1)

    def holds(self, features: Features) -> np.ndarray:
        """Whether the clauses hold, as (n,). Any that needs a feature not given is skipped."""
        holds = np.ones(len(next(iter(features.values()))), bool)
        for clause in self._clauses:
            if clause.names <= features.keys():
                holds &= clause.margin(features) >= 0
        return holds

    def violation(self, features: Features, where: str = "") -> str:
        """Text that names a clause which is broken in any of the n states, or else "".

        Clauses that need a feature which is not given are skipped.
        """
        for clause in self._clauses:
            if clause.names <= features.keys():
                for row in np.flatnonzero(clause.margin(features) < 0)[:1]:
                    values = ", ".join(
                        f"{n} = {features[n][row]:.4g}" for n in sorted(clause.names)
                    )
                    text = clause.formula.text
                    return f"the constraint '{text}' is broken {where or 'here'} ({values})"
        return ""
