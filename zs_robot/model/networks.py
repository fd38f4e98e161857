"""F and the actor, written once for every array backend."""

from collections.abc import Mapping
from typing import NamedTuple

import pydantic

from zs_robot.arrays import Array, Backend, norm
from zs_robot.model.backward import ORIENTATION_FEATURES, Backward, orientation_features
from zs_robot.robots.arm import Arm
from zs_robot.robots.observation import Observation, Observer
from zs_robot.schema import Schema

_NEAR = 0.15  # of the arm's reach: the scale on which the networks see the way to the peak
_LEVER = 0.25  # of the reach: the distance that counts as much as a radian


class Architecture(Schema):
    """What gives the weights their shapes and meaning."""

    dimension: pydantic.PositiveInt
    """The number of B's features of position. With nine of orientation, d is their sum."""
    hidden: tuple[pydantic.PositiveInt, ...]
    """Hidden layers of W and of the actor."""
    step_hidden: tuple[pydantic.PositiveInt, ...]
    """Hidden layers of the step model."""
    period: pydantic.PositiveFloat
    """Seconds from one decision to the next, in training."""
    discount: float = pydantic.Field(gt=0, lt=1)
    """γ, for each period."""

    def layer_sizes(self, joints: int) -> dict[str, tuple[int, ...]]:
        """The width of every layer of each network, inputs first."""
        inputs = 12 * joints + 22 + self.dimension
        return {
            "step": (4 * joints + 3, *self.step_hidden, joints),
            "onward": (inputs, *self.hidden, self.dimension + ORIENTATION_FEATURES + 1),
            "actor": (inputs, *self.hidden, joints),
        }


class Latent(NamedTuple):
    """A batch of task vectors, with what follows from each and need be worked out only once."""

    task_vector: Array
    """(n, d) z, of unit length."""
    peak: Array
    """(n, 3) where B(x)·z is highest."""
    peak_features: Array
    """(n, d) B at the peak. Where z ignores orientation, those features are zero."""

    def select(self, rows: Array) -> "Latent":
        """The tasks at the indices `rows`."""
        return Latent(*(part[rows] for part in self))


class View(NamedTuple):
    """A batch of states as seen under a batch of tasks."""

    state: Observation
    latent: Latent
    features: Array
    """(n, d) B of the state."""
    inputs: Array
    """What W and the actor read."""
    remoteness: Array
    """(n, 1) 0 at the peak, rising towards 1 far from it."""


class Networks:
    """The next-state form of FB: F(s, a, z) = B(s′) + γW(s′, z), with s′ = step(s, a).

    An action is a velocity for each joint, as a share of the arm's joint speed limit.
    """

    def __init__(
        self, arm: Arm, architecture: Architecture, weights: Mapping[str, Array], backend: Backend
    ) -> None:
        self.architecture = architecture
        self.backward = Backward(weights, backend)
        self.observe = Observer(arm, backend)
        self._backend = backend
        self._lower, self._upper = backend.asarray(arm.lower), backend.asarray(arm.upper)
        self._reach = arm.description.workspace.max_radius
        self.speed = arm.description.limits.joint_speed
        self._stride = self.speed * architecture.period
        self._layers = {
            name: [
                (weights[f"{name}.{index}.weight"], weights[f"{name}.{index}.bias"])
                for index in range(len(sizes) - 1)
            ]
            for name, sizes in architecture.layer_sizes(len(arm.lower)).items()
        }

    def view(self, state: Observation, latent: Latent) -> View:
        """Join states and tasks. Seen from the links, a task looks alike all round the base."""
        xp = self._backend.xp
        count, rotations = len(state.tool), state.rotations
        aim = latent.peak_features[:, -ORIENTATION_FEATURES:].reshape(count, 3, 3) / 3**0.5
        posed = (aim[:, 0] ** 2).sum(-1)[:, None]  # 1 if z asks for an orientation, else 0
        features = xp.concatenate(
            [self.backward(state.tool), posed * orientation_features(state.orientation)], -1
        )
        offset = (latent.peak - state.tool) / self._reach
        turn = aim @ state.orientation.swapaxes(1, 2)
        twist = (turn - turn.swapaxes(1, 2)).reshape(count, 9)[:, [7, 2, 3]] * (_LEVER / 2)
        chord = norm((aim - posed[..., None] * state.orientation).reshape(count, 9)) / 2**0.5
        distance = norm(offset)
        gap = (distance**2 + (_LEVER * chord) ** 2) ** 0.5
        softened = (gap**2 + _NEAR**2) ** 0.5
        ways = xp.stack([2 * offset / softened, 3 * twist / softened, aim[..., 2]], 1)
        ends = xp.stack([state.tool, latent.peak], 1) @ rotations[:, 0] * (2 / self._reach)
        shortfall = ((latent.peak_features - features) * latent.task_vector).sum(-1)[:, None]
        inputs = [
            state.posture,
            (ways @ rotations.swapaxes(1, 2).reshape(count, 3, -1)).reshape(count, -1),
            ends.reshape(count, -1),
            (aim.swapaxes(1, 2) @ rotations[:, 0]).reshape(count, -1),
            latent.peak / self._reach,
            distance,
            chord,
            posed,
            shortfall / 4,
            latent.task_vector[:, :-ORIENTATION_FEATURES],
        ]
        return View(state, latent, features, xp.concatenate(inputs, -1), gap / softened)

    def act(self, view: View, intent: Array | None = None) -> Array:
        """The actor's estimate of argmax F·z, (n, j). At the peak, that is to stand still."""
        intent = self.intent(view) if intent is None else intent
        return self._backend.xp.tanh(intent) * view.remoteness

    def intent(self, view: View) -> Array:
        """The actor's output before it is squashed."""
        return self._run("actor", view.inputs)

    def step(self, state: Observation, action: Array) -> Array:
        """The joints one period later. The fitted part is how much of each move comes about."""
        xp = self._backend.xp
        inputs = xp.concatenate([state.posture, state.tool / self._reach, action], -1)
        share = 0.5 + 0.5 * xp.tanh(self._run("step", inputs))
        moved = state.joints + self._stride * share * action
        return self._backend.clamp(moved, self._lower, self._upper)

    def after(self, view: View, action: Array) -> View:
        """The view one period later."""
        return self.view(self.observe(self.step(view.state, action)), view.latent)

    def forward(self, arrival: View) -> Array:
        """F (n, d) of any state and action that lead to `arrival`.

        W is that of resting at the peak for ever, plus a learned term that vanishes there. The
        term's part along z, which decides actions, has an output of its own that is never a gain.
        """
        discount = self.architecture.discount
        outputs = self._run("onward", arrival.inputs)
        z, across, along = arrival.latent.task_vector, outputs[:, :-1], outputs[:, -1:]
        loss = 10 * (along + (along**2 + 0.25) ** 0.5)
        detour = across - ((across * z).sum(-1)[:, None] + loss) * z
        onward = arrival.latent.peak_features / (1 - discount) + arrival.remoteness**2 * detour
        return arrival.features + discount * onward

    def value(self, view: View, action: Array) -> Array:
        """Q = F(s, a, z)·z, as (n,)."""
        return (self.forward(self.after(view, action)) * view.latent.task_vector).sum(-1)

    def _run(self, name: str, x: Array) -> Array:
        *hidden, last = self._layers[name]
        for weight, bias in hidden:
            x = self._backend.hidden_layer(x, weight, bias)
        return self._backend.output_layer(x, *last)
