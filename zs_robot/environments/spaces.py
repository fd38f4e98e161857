"""A Gymnasium environment's spaces as plain data, and its values as flat arrays."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from zs_robot.errors import InputError
from zs_robot.schema import Schema

_OUTCOME, _GOAL = "achieved_goal", "desired_goal"  # the keys of Gymnasium's goal environments
_LEAST_SIDE, _MAX_SIDE = 5, 96  # pixels; larger images are shrunk
_MAX_VECTOR, _MAX_ACTIONS = 20_000, 512


class Part(Schema):
    """One array of an observation."""

    path: tuple[int | str, ...]
    """The keys that lead to the array, in a nested observation."""
    kind: Literal["image", "vector", "choices"]
    shape: tuple[int, ...]
    counts: tuple[int, ...] = ()
    """For each choice, the number of its values."""
    starts: tuple[int, ...] = ()
    """For each choice, its first value."""

    def select(self, nested: Any) -> Any:
        """This part of an observation, of a batch of them, or of their space."""
        for key in self.path:
            nested = nested[key]
        return nested

    def encode(self, observation: Any) -> np.ndarray:
        """The array: an image as (height, width, channels), choices one-hot, a vector flat."""
        try:
            value = np.reshape(self.select(observation), self.shape)
        except (LookupError, TypeError, ValueError):
            where = f" at {list(self.path)}" if self.path else ""
            raise InputError(f"an observation needs shape {self.shape}{where}") from None
        if self.kind == "image":
            return _picture(value)
        if self.kind == "choices":
            choices = zip(value.ravel(), self.starts, self.counts, strict=True)
            hot = np.concatenate([np.arange(n) == chosen - first for chosen, first, n in choices])
            if hot.sum() < len(self.counts):
                raise InputError(f"the observation {value} is outside its space")
            return hot
        if not np.isfinite(value).all():
            raise InputError("an observation holds a number that is not finite")
        return value.ravel()


class Layout(Schema):
    """An observation's layout as a flat row: the pixels of at most one image, then a vector."""

    parts: tuple[Part, ...]
    image: tuple[int, int, int] | None
    vector: int

    @classmethod
    def of(cls, parts: Sequence[Part]) -> "Layout":
        """The layout of these parts. Any image after the first counts as a vector."""
        parts = sorted(parts, key=lambda part: part.kind != "image")
        sizes = [sum(part.counts) or math.prod(part.shape) for part in parts]
        image = None
        if parts and parts[0].kind == "image":
            pictures = [_picture(np.zeros(p.shape)).shape for p in parts if p.kind == "image"]
            image, sizes = pictures[0], [*map(math.prod, pictures[1:]), *sizes[len(pictures) :]]
        if not parts or sum(sizes) > _MAX_VECTOR:
            raise InputError(
                f"an observation may hold one uint8 image and 1 to {_MAX_VECTOR} other numbers, "
                f"not {sum(sizes)}"
            )
        return cls(parts=tuple(parts), image=image, vector=sum(sizes))

    @property
    def pixels(self) -> int:
        """The length of the image's part of a row."""
        return math.prod(self.image) if self.image else 0

    @property
    def size(self) -> int:
        """The length of a row."""
        return self.pixels + self.vector

    def encode(self, observations: Sequence[Any]) -> np.ndarray:
        """One row for each observation. Rows that hold only pixels stay bytes."""
        rows = [np.concatenate([p.encode(one).ravel() for p in self.parts]) for one in observations]
        return np.array(rows, np.float32 if self.vector else np.uint8)

    def encode_batch(self, observations: Any) -> np.ndarray:
        """The rows for a vector environment's observations, whose parts are all vectors."""
        parts = [np.reshape(p.select(observations), (-1, math.prod(p.shape))) for p in self.parts]
        rows = np.hstack(parts, dtype=np.float32, casting="unsafe")
        if not np.isfinite(rows).all():
            raise InputError("an observation holds a number that is not finite")
        return rows


class Actions(Schema):
    """An action space. Discrete actions are numbered from 0, continuous ones scaled to [−1, 1]."""

    discrete: bool
    shape: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def of(cls, space: gymnasium.Space[Any]) -> "Actions":
        """Describe an action space. Several discrete choices become one, of all combinations."""
        if isinstance(space, spaces.Box) and space.is_bounded():
            low, high = space.low, space.high
        elif isinstance(space, spaces.MultiBinary):
            low, high = np.zeros(space.shape), np.ones(space.shape)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            low, high = np.array(space.start), np.array(space.start + _counts(space) - 1)
        else:
            raise InputError(f"actions must be discrete or a bounded Box, not {space}")
        actions = cls(
            discrete=not np.issubdtype(space.dtype, np.floating),
            shape=low.shape,
            low=low.ravel().tolist(),
            high=high.ravel().tolist(),
        )
        if actions.size > _MAX_ACTIONS:
            raise InputError(f"{space} has {actions.size} actions, and the limit is {_MAX_ACTIONS}")
        return actions

    @property
    def size(self) -> int:
        """The number of discrete actions, or the length of a continuous one."""
        return math.prod(self._counts) if self.discrete else len(self.low)

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniformly drawn actions: (count,) if discrete, else (count, size)."""
        if self.discrete:
            return rng.integers(self.size, size=count)
        return rng.uniform(-1, 1, (count, self.size)).astype(np.float32)

    def encode(self, actions: Sequence[Any]) -> np.ndarray:
        """Encode a sequence of the environment's actions. Continuous ones are clipped."""
        try:
            values = np.array(actions, float).reshape(len(actions), len(self.low)) - self.low
            if self.discrete:
                if (values % 1).any():
                    raise ValueError
                return np.array(np.ravel_multi_index(values.T.astype(int), self._counts))
            shares = np.asarray_chkfinite(values) / np.subtract(self.high, self.low).clip(1e-12)
        except (TypeError, ValueError):
            raise InputError(f"an action needs numbers from {self.low} to {self.high}") from None
        return (2 * shares.clip(0, 1) - 1).astype(np.float32)

    def decode(self, action: np.ndarray) -> Any:
        """The action as the environment takes it. Continuous ones may come in a batch."""
        if self.discrete:
            value = np.add(np.unravel_index(action, self._counts), self.low).astype(int)
            return value.reshape(self.shape) if self.shape else int(value[0])
        value = self.low + np.subtract(self.high, self.low) * (action + 1) / 2
        return value.astype(np.float32).reshape(value.shape[:-1] + self.shape)

    @property
    def _counts(self) -> list[int]:
        return [round(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)]


class Spaces(Schema):
    """The observation and action spaces of an environment, as a model stores them."""

    name: str
    state: Layout
    """The input of F and the actor: the observation without its goal keys, if it has others."""
    outcome: Layout
    """The input of B, on which rewards depend: `achieved_goal`, or else the state."""
    actions: Actions

    @classmethod
    def of(cls, environment: gymnasium.Env[Any, Any]) -> "Spaces":
        """Describe an environment."""
        parts = [p for p in _parts(environment.observation_space, ()) if p.path[:1] != (_GOAL,)]
        outcome = [part for part in parts if part.path[:1] == (_OUTCOME,)]
        state = [part for part in parts if part not in outcome]
        return cls(
            name=environment.spec.id if environment.spec else type(environment.unwrapped).__name__,
            state=Layout.of(state or parts),
            outcome=Layout.of(outcome or parts),
            actions=Actions.of(environment.action_space),
        )


def _parts(space: Any, path: tuple[int | str, ...]) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(inner, (*path, key))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts, starts = (np.ravel(values).tolist() for values in (_counts(space), space.start))
        yield Part(path=path, kind="choices", shape=space.shape, counts=counts, starts=starts)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        sides = sum(side >= _LEAST_SIDE for side in space.shape)
        image = space.dtype == np.uint8 and sides >= 2 and len(space.shape) <= 4
        yield Part(path=path, kind="image" if image else "vector", shape=space.shape)
    else:
        raise InputError(f"cannot observe {space}: drop it with Gymnasium's FilterObservation")


def _counts(space: Any) -> np.ndarray:
    return space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n


def _picture(value: np.ndarray) -> np.ndarray:
    """Grey, colour, channel-first or stacked frames as (height, width, channels), shrunk to fit."""
    if value.ndim == 4 or (value.ndim == 3 and value.shape[0] < min(value.shape[1:])):
        value = np.moveaxis(value, 0, 2)
    factor = math.ceil(max(value.shape[:2]) / _MAX_SIDE)
    height, width = value.shape[0] // factor, value.shape[1] // factor
    blocks = value[: height * factor, : width * factor].reshape(height, factor, width, factor, -1)
    return blocks[:, 0, :, 0] if factor == 1 else blocks.mean((1, 3)).astype(np.uint8)
