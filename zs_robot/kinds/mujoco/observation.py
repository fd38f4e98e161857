"""What the actor observes, built only from what a driver publishes. Training and robot share it."""

import numpy as np

from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot

ACTION_SCALE = 0.4
"""The offset of a target from `home` for an action of 1, in rad."""
MEMORY = (0.06, 0.4)
"""The time constants of the two running means of the senses, in seconds."""
BODY_SCALES = np.array([3, 3, 1, 0.4, 0.4, 0.4])
"""Of the up vector and the gyro."""
_CLOCK_SCALE = 1.5

_POSITION_SCALE, _VELOCITY_SCALE = 2.0, 0.1
_STILL = 0.02  # m/s: a peak slower than this stops the gait clock
_TURN_LEVER = 0.3  # m from the centre to a foot, on a Go2
_CADENCE, _CADENCE_GAIN = 2.0, 0.4  # Hz on the spot; Hz more for each m/s, on a Go2
_STARTING, _STOPPING = 0.2, 0.6  # s for the clock's amplitude to rise and to fall


class Observer:
    """The senses of n robots, their running means, and a gait clock.

    The clock runs while B·z peaks at some velocity, and the faster that is, the faster it runs.
    """

    def __init__(self, robot: MujocoRobot, count: int) -> None:
        self._robot = robot
        self._rates = (1 - np.exp(-robot.period / np.array(MEMORY)))[:, None].astype(np.float32)
        self._means = np.zeros((count, len(MEMORY), frame_size(robot)), np.float32)
        self._fresh = np.ones(count, bool)
        walks = robot.floating and bool(robot.description.feet)
        self._velocities = walks * np.equal.outer(robot.feature_names, VELOCITIES)
        self._velocities = self._velocities * [1, 1, _TURN_LEVER * robot.size] / robot.size**0.5
        joints = np.ones(len(robot.home))
        self._origin = np.r_[0, 0, 1, 0, 0, 0, robot.home, 0 * joints, robot.home]
        scales = np.kron([_POSITION_SCALE, _VELOCITY_SCALE, _POSITION_SCALE], joints)
        self._scales = np.r_[BODY_SCALES, scales]
        self.phase, self.amplitude = np.zeros(count), np.zeros(count)
        """(n,) of the gait clock, in rad and from 0 to 1."""

    def reset(self, rows: np.ndarray | slice = slice(None)) -> None:
        """Forget the history of these robots."""
        self._fresh[rows], self.amplitude[rows] = True, 0

    def __call__(
        self,
        positions: np.ndarray,
        velocities: np.ndarray,
        up: np.ndarray,
        gyro: np.ndarray,
        targets: np.ndarray,
        peaks: np.ndarray,
    ) -> np.ndarray:
        """Take in one tick, and give the observations (n, `observation_size`).

        Args:
            positions: (n, joints) as measured.
            velocities: (n, joints) as measured.
            up: (n, 3) the world's z axis in the base's frame, from the IMU.
            gyro: (n, 3) in rad/s.
            targets: (n, joints) the last that were sent.
            peaks: (n, features) where B·z is highest.
        """
        senses = np.concatenate((up, gyro, positions, velocities, targets), 1)
        frame = (self._scales * (senses - self._origin)).astype(np.float32)[:, None]
        self._means += self._rates * (frame - self._means)
        if np.count_nonzero(self._fresh):
            self._means[self._fresh], self._fresh[:] = frame[self._fresh], False
        self._advance_clock(peaks)
        clock = _CLOCK_SCALE * self.amplitude * np.array([np.sin(self.phase), np.cos(self.phase)])
        parts = [frame[:, 0], self._means.reshape(len(frame), -1), clock.T]
        return np.concatenate(parts, 1, dtype=np.float32)

    def constants(self) -> dict[str, object]:
        """The numbers with which another program can build the same observations."""
        tempo = self._robot.size**-0.5
        return {
            "frame_origin": self._origin.tolist(),
            "frame_scale": self._scales.tolist(),
            "mean_rates": self._rates[:, 0].tolist(),
            "clock_velocity_weights": self._velocities.tolist(),
            "clock_frequency": _CADENCE * tempo,
            "clock_frequency_gain": _CADENCE_GAIN * tempo,
            "clock_least_speed": _STILL,
            "clock_rise_time": _STARTING,
            "clock_fall_time": _STOPPING,
            "clock_scale": _CLOCK_SCALE,
        }

    def _advance_clock(self, peaks: np.ndarray) -> None:
        robot = self._robot
        speeds = np.hypot.reduce(peaks @ self._velocities, 1)
        turn = 2 * np.pi * robot.period / robot.size**0.5
        self.phase = (self.phase + turn * _CADENCE + turn * _CADENCE_GAIN * speeds) % (2 * np.pi)
        change = np.where(speeds > _STILL, robot.period / _STARTING, -robot.period / _STOPPING)
        self.amplitude = np.minimum(np.maximum(self.amplitude + change, 0), 1)


def frame_size(robot: MujocoRobot) -> int:
    """How many numbers the senses of one tick are."""
    return len(BODY_SCALES) + 3 * len(robot.home)


def observation_size(robot: MujocoRobot) -> int:
    """How many numbers an observation is: a frame, its running means, and the clock."""
    return (1 + len(MEMORY)) * frame_size(robot) + 2
