"""A motorway from highway-env, on which the five other drivers act as the agent does."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from zs_robot.environments.registry import require

LANES, STEPS = 3, 40
_TICK, _TICKS = 0.2, 3  # s; for each step
_ACCELERATIONS = (-5.0, 0.0, 2.5)  # m/s²
_BRAKE_BELOW, _SPEED_UP_ABOVE, _SAFE = -1.0, 0.3, -1.5  # m/s², as the driver model wants
_TOP_SPEED, _SIGHT = 35.0, 100.0  # m/s, m
_SPACING = {True: 30.0, False: 90.0}  # m between cars at the start, if they move and if not


class Driver(NamedTuple):
    """A driver's preferred speed in m/s, lane and headway."""

    speed: float
    lane: int
    gap: float = 1.2
    """The time headway to the car ahead, in seconds."""


EGO = Driver(27.0, 2)
SETTINGS = {
    "single-task": 5 * [EGO],
    "adversarial": 5 * [Driver(0.0, 0)],
    "multi-task": [
        Driver(20.0, 2, 1.8),
        Driver(23.0, 1, 1.0),
        Driver(27.0, 0, 1.5),
        Driver(31.0, 1, 0.8),
        Driver(24.0, 2, 1.2),
    ],
}


class Highway(gymnasium.Env[np.ndarray, int]):
    """Every 0.6 s each car brakes, coasts or speeds up, and goes left, ahead or right.

    The others choose by the driver model IDM and a rule like MOBIL. An observation has the position
    and velocity of the car, and of the others relative to it. The reward is 0.7 for `EGO`'s speed
    and 0.3 for its lane. A crash ends the episode.
    """

    def __init__(self, setting: str = "multi-task") -> None:
        self._drivers = SETTINGS[setting]
        self._roads, self._car = require("highway_env.road.road"), _car_class()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1 + len(self._drivers), 4))
        self.action_space: Any = gymnasium.spaces.Discrete(3 * len(_ACCELERATIONS))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Line the cars up in any lanes, with the agent last or last but one."""
        super().reset(seed=seed)
        network = self._roads.RoadNetwork.straight_road_network(LANES, speed_limit=_TOP_SPEED)
        self._road, rng, self._steps = self._roads.Road(network), self.np_random, 0
        moving, ranks = self._drivers[0].speed > 0, rng.permutation(1 + len(self._drivers))
        ranks = np.roll(ranks, -int(np.flatnonzero(ranks == rng.integers(2) * moving)[0]))
        for driver, rank in zip([EGO, *self._drivers], ranks, strict=True):
            lane = network.get_lane(("0", "1", int(rng.integers(LANES))))
            position = lane.position(_SPACING[moving] * (1 + rank), 0)
            car = self._car(self._road, position, speed=rng.uniform(18, 26) * (driver.speed > 0))
            car.target_speed, car.TIME_WANTED = driver.speed, driver.gap
            self._road.vehicles.append(car)
        return self.view(0), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Advance by 0.6 s. The info has the other drivers' `actions` and `crashed` flags."""
        ego, *others = cars = self._road.vehicles
        actions = [self._choice(car, one) for car, one in zip(others, self._drivers, strict=True)]
        for car, chosen in zip(cars, [action, *actions], strict=True):
            pedal, shift = divmod(chosen, 3)
            lane = min(max(car.target_lane_index[2] + shift - 1, 0), LANES - 1)
            car.pedal, car.target_lane_index = _ACCELERATIONS[pedal], ("0", "1", lane)
        for _ in range(_TICKS):
            self._road.act()
            self._road.step(_TICK)
        self._steps += 1
        reward = 0.7 * np.exp(-(((ego.speed - EGO.speed) / 4) ** 2))
        reward += 0.3 * (ego.lane_index[2] == EGO.lane)
        info = {"actions": actions, "crashed": [car.crashed for car in others]}
        return self.view(0), reward * (not ego.crashed), ego.crashed, self._steps >= STEPS, info

    def expert_action(self) -> int:
        """The action that the driver model would take in the agent's car."""
        return self._choice(self._road.vehicles[0], EGO)

    def view(self, number: int) -> np.ndarray:
        """The observation of car `number`, where 0 is the agent. Other cars come nearest first."""
        rows = np.array([(*car.position, *car.velocity) for car in self._road.vehicles])
        own, others = rows[number] * [0, 1, 1, 1], np.delete(rows, number, 0) - rows[number]
        others = others[np.abs(others[:, 0]).argsort()].clip(-_SIGHT, _SIGHT)
        return np.vstack([own, others]).astype(np.float32)

    def _choice(self, car: Any, driver: Driver) -> int:
        """The driver model's action. It changes lane to overtake, and returns when that is free."""
        if driver.speed == 0:
            return 4  # coast, ahead
        here = car.target_lane_index[2]
        acceleration, shift = self._accelerations(car, here)[0], 0
        for side in (-1, 1) if car.lane_index[2] == here else ():
            if 0 <= here + side < LANES:
                own, behind = self._accelerations(car, here + side)
                homeward = abs(here + side - driver.lane) < abs(here - driver.lane)
                if min(own, behind) > _SAFE and own > acceleration + (-0.2 if homeward else 1.0):
                    acceleration, shift = own, side
        return (
            3 * (int(acceleration > _BRAKE_BELOW) + int(acceleration > _SPEED_UP_ABOVE)) + shift + 1
        )

    def _accelerations(self, car: Any, lane: int) -> tuple[float, float]:
        """IDM's accelerations for a car if it were in `lane`, and for the car behind it there."""
        ahead, behind = self._road.neighbour_vehicles(car, ("0", "1", lane))
        return car.acceleration(car, ahead), car.acceleration(behind, car)


def _car_class() -> Any:
    class Car(require("highway_env.vehicle.behavior").IDMVehicle):  # type: ignore[misc]
        pedal = 0.0

        def act(self, action: Any = None) -> None:
            acceleration = min(
                max(self.pedal, -self.speed / _TICK), (_TOP_SPEED - self.speed) / _TICK
            )
            steering = self.steering_control(self.target_lane_index) if self.speed else 0.0
            self.action = {"acceleration": acceleration, "steering": steering}

    return Car
