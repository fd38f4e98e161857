"""Rewards as formulas over a robot's features. A formula is parsed, and never run as Python."""

import ast
import difflib
import itertools
import math
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.features import AXIS, POSITION, FeatureReward, point_features
from zs_robot.tasks.operators import (
    ARGUMENTS,
    BLURRED_OPERATORS,
    CONSTANTS,
    FUNCTIONS,
    OPERATORS,
    SOFT_OPERATORS,
    Function,
    Operators,
)

MAX_LENGTH = 2000
"""The longest formula, in characters."""
MAX_DEPTH = 64
"""The deepest nesting of operations."""
_TOO_DEEP = (
    f"the formula is too deep: {MAX_DEPTH} levels are allowed. "
    "Each term of a sum adds one, so put groups of terms in brackets"
)

_HINTS = {
    ast.BitXor: "write a power as **",
    ast.BitAnd: "write and",
    ast.BitOr: "write or",
    ast.Eq: "a feature is never exactly equal to a number: write near(value, target, width)",
    ast.NotEq: "a feature is never exactly equal to a number: write < or >",
    ast.Tuple: "a comma separates a function's arguments, and a decimal is written 0.5",
}
_PLAIN = str.maketrans("\n\r\t\xa0−–×", "    --*") | str.maketrans({"≤": "<=", "≥": ">="})


class Formula:
    """Maximise a formula of the robot's features, such as `near(vx, 1, 0.3) - abs(pitch)`."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise InputError(f"a formula is text, not {type(text).__name__}")
        if len(text) > MAX_LENGTH:
            raise InputError(f"the formula is too long: it may have {MAX_LENGTH:,} characters")
        self.text = text
        self._tree = _parse(text.translate(_PLAIN))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and ast.dump(self._tree) == ast.dump(other._tree)

    def __hash__(self) -> int:
        return hash(ast.dump(self._tree))

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def bind(self, features: Collection[str], point: Sequence[str] = ()) -> "BoundFormula":
        """Check the names against a robot's features.

        `point` has those that `distance` uses: by default the position of the robot or its object.
        """
        return BoundFormula(self, features, point or point_features(features))

    def bind_condition(self, features: Collection[str]) -> "BoundCondition":
        """As `bind`, for a formula that is either true or false, such as `tilt < 0.1`."""
        return BoundCondition(self, features, point_features(features))


class BoundFormula:
    """A formula whose names are all known: a function from features' values to rewards."""

    def __init__(self, formula: Formula, features: Collection[str], point: Sequence[str]) -> None:
        self.formula, self._features, self._point = formula, tuple(features), tuple(point)
        self.names = frozenset(self._check(formula._tree))
        """The features that it depends on."""
        if not self.names:
            raise InputError(f"the formula is constant: use some of {', '.join(features)}")

    def __call__(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The rewards (n,) for values (n,) of each feature. They must all be finite."""
        rewards = self.unchecked(features)
        for row in np.flatnonzero(~np.isfinite(rewards))[:1]:
            place = ", ".join(f"{name} = {features[name][row]:.3g}" for name in sorted(self.names))
            raise InputError(f"the formula is not finite at {place}")
        return rewards

    def unchecked(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The rewards, which may be NaN or infinite. The features' arrays are broadcast."""
        with np.errstate(all="ignore"):
            return self._evaluate(self.formula._tree, features, OPERATORS)

    def blurred(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """`unchecked`, with wide slopes towards the formula's thresholds and narrow peaks."""
        with np.errstate(all="ignore"):
            return self._evaluate(self.formula._tree, features, BLURRED_OPERATORS)

    @property
    def guide(self) -> FeatureReward | None:
        """The formula with comparisons that slope towards where they hold, if it has any."""
        tree = self.formula._tree

        def softened(features: Mapping[str, np.ndarray]) -> np.ndarray:
            with np.errstate(all="ignore"):
                return np.nan_to_num(self._evaluate(tree, features, SOFT_OPERATORS))

        return softened if any(isinstance(node, ast.Compare) for node in ast.walk(tree)) else None

    def _check(self, node: ast.expr) -> Iterator[str]:
        """The features that `node` names."""
        if isinstance(node, ast.Name) and node.id in self._features:
            yield node.id
        elif isinstance(node, ast.Name) and node.id not in CONSTANTS:
            raise _unknown(node, "feature", self._features)
        elif isinstance(node, ast.Call):
            assert isinstance(node.func, ast.Name)
            name, functions = node.func.id, dict(FUNCTIONS)
            if self._point:
                functions["distance"] = Function(np.hypot, 2, 3)
            if _can_aim(self._features):
                functions["look_at"] = Function(_look_at, 3, 3)
            if name not in functions:
                raise _unknown(node.func, "function", functions)
            _, least, most = functions[name]
            if not least <= len(node.args) <= most:
                count = f"{least} or more" if most == math.inf else f"{least} or {most}"
                count = str(least) if least == most else count
                raise _error(node, f"{name} takes {count} values, not {len(node.args)}")
            if name == "distance":
                yield from self._point[: len(node.args)]
            elif name == "look_at":
                yield from POSITION + AXIS
        for operand in _operands(node):
            yield from self._check(operand)

    def _evaluate(
        self, node: ast.expr, features: Mapping[str, np.ndarray], table: Operators
    ) -> Any:
        if isinstance(node, ast.Constant):
            return np.array(node.value, float)
        if isinstance(node, ast.Name):
            source = features if node.id in self._features else CONSTANTS
            return np.asarray(source[node.id], float)
        values = [self._evaluate(operand, features, table) for operand in _operands(node)]
        match node:
            case ast.Call(func=ast.Name(id="distance")):
                offsets = (features[a] - b for a, b in zip(self._point, values, strict=False))
                result = np.sqrt(reduce(np.add, map(np.square, offsets)))
            case ast.Call(func=ast.Name(id="look_at")):
                result = _look_at(features, values)
            case ast.Call(func=ast.Name(id=name)):
                function = FUNCTIONS[name].apply
                result = table.get(function, function)(*values)
            case ast.Compare(ops=operators):
                pairs = zip(operators, itertools.pairwise(values), strict=True)
                result = table[ast.And](*(table[type(o)](*p) for o, p in pairs))
            case ast.BinOp(op=operator) | ast.UnaryOp(op=operator) | ast.BoolOp(op=operator):
                result = table[type(operator)](*values)
        if isinstance(node, ast.Call) or (
            isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Pow)
        ):
            return np.asarray(result, float)
        # A comparison, a logical operator or a power could turn NaN into a plain number.
        for value in values:
            if (undefined := np.isnan(value)).any():
                result = np.where(undefined, np.nan, result)
        return np.asarray(result, float)


class BoundCondition(BoundFormula):
    """A bound formula of comparisons, joined by `and`, `or` and `not`."""

    def __init__(self, formula: Formula, features: Collection[str], point: Sequence[str]) -> None:
        super().__init__(formula, features, point)
        _require_condition(formula._tree)

    def clauses(self) -> list["BoundCondition"]:
        """The conditions that `and` joins in this one, or else itself."""
        tree = self.formula._tree
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        parts = (Formula(ast.unparse(part)).bind_condition(self._features) for part in tree.values)
        return [clause for part in parts for clause in part.clauses()]

    def margins(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The signed margins (n, k) of the k parts that must all hold. Positive where one does.

        Each is in the unit of what it compares, and is -inf where that is undefined.
        """
        with np.errstate(all="ignore"):
            parts = self._margins(self.formula._tree, features, 1)
        margins = np.stack(np.broadcast_arrays(*parts), -1)
        return np.where(np.isnan(margins), -np.inf, margins)

    def margin(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The least of `margins` (n,): positive where the condition holds."""
        return self.margins(features).min(-1)

    def _margins(self, node: ast.expr, features: Mapping[str, np.ndarray], sign: int) -> list[Any]:
        """The margins of the parts of `node`, or with a `sign` of -1, of its negation."""
        if isinstance(node, ast.UnaryOp):
            return self._margins(node.operand, features, -sign)
        if isinstance(node, ast.Compare):
            values = [self._evaluate(each, features, OPERATORS) for each in _operands(node)]
            groups = [
                [sign * (left - right if isinstance(op, ast.Gt | ast.GtE) else right - left)]
                for op, (left, right) in zip(node.ops, itertools.pairwise(values), strict=True)
            ]
        else:
            groups = [self._margins(each, features, sign) for each in _operands(node)]
        if (isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)) == (sign < 0):
            return list(itertools.chain(*groups))
        return [reduce(np.fmax, (reduce(np.minimum, group) for group in groups))]


def _require_condition(node: ast.expr) -> None:
    if isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
        for operand in _operands(node):
            _require_condition(operand)
    elif not isinstance(node, ast.Compare):
        reason = "is a number, not a condition: compare it with something, as in z > 0.15"
        raise _error(node, f"{ast.unparse(node)} {reason}")


def _can_aim(features: Collection[str]) -> bool:
    return {*POSITION, *AXIS} <= set(features)


def _look_at(features: Mapping[str, np.ndarray], point: Sequence[Any]) -> Any:
    """The angle in radians between the tool's z axis and the direction to `point`."""
    x, y, z = (target - features[name] for name, target in zip(POSITION, point, strict=True))
    u, v, w = (features[name] for name in AXIS)
    across = np.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)
    return np.arctan2(across, x * u + y * v + z * w)


def function_signatures(features: Collection[str] = ()) -> list[str]:
    """The functions, with their arguments, that a formula over these features may call."""
    point = ", ".join(POSITION[: len(point_features(features))])
    signatures = [
        f"{name}({ARGUMENTS.get(name, 'value' if function.most == 1 else 'a, b, ...')})"
        for name, function in FUNCTIONS.items()
    ]
    signatures += [f"distance({point})"] * bool(point)
    return signatures + ["look_at(x, y, z)"] * _can_aim(features)


def _parse(text: str) -> ast.expr:
    """The syntax tree, with nothing in it but numbers, names, calls and `OPERATORS`."""
    if not text.strip():
        raise InputError("the formula is empty")
    for position, character in enumerate(text, 1):
        if character in "#\\" or not " " <= character <= "~":
            raise InputError(f"formula, position {position}: {character!r} is not allowed")
    indent = len(text) - len(text.lstrip())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            tree = ast.parse(text[indent:], mode="eval").body
    except SyntaxError as error:
        position = indent + (error.offset or len(text) - indent + 1)
        raise InputError(f"formula, position {position}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise InputError(_TOO_DEEP) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            node.col_offset += indent
    _check_syntax(tree, 1)
    return tree


def _check_syntax(node: ast.expr, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    forbidden: list[ast.AST] = []
    match node:
        case ast.Constant(value=int(number) | float(number)):
            if not abs(number) < 1e300:
                raise _error(node, "this number is not finite")
        case ast.Name() | ast.Call(func=ast.Name(), keywords=[]):
            pass
        case ast.Compare(ops=operators):
            forbidden += [each for each in operators if type(each) not in OPERATORS]
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator) | ast.BoolOp(op=operator):
            forbidden += [] if type(operator) in OPERATORS else [operator]
        case _:
            forbidden.append(node)
    for part in forbidden:
        allowed = "only numbers, features, functions, + - * / ** < > and, or and not are allowed"
        raise _error(node, _HINTS.get(type(part), allowed))
    for operand in _operands(node):
        _check_syntax(operand, depth + 1)


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.Call):
        return node.args
    if isinstance(node, ast.UnaryOp):
        return [node.operand]
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    return node.values if isinstance(node, ast.BoolOp) else []


def _unknown(node: ast.Name, what: str, valid: Collection[str]) -> InputError:
    by_lower_case = {name.lower(): name for name in valid}
    close = difflib.get_close_matches(node.id.lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" (did you mean '{by_lower_case[close[0]]}'?)" if close else ""
    return _error(node, f"there is no {what} '{node.id}'{hint}: use {', '.join(valid)}")


def _error(node: ast.expr, reason: str) -> InputError:
    return InputError(f"formula, position {node.col_offset + 1}: {reason}")
