"""What the actor observes, built only from what a driver publishes. Training and robot share it."""

import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot
from zs_robot.namespaces import HOST, Namespace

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

    def __init__(self, robot: MujocoRobot, count: int, xp: Namespace = HOST) -> None:
        self._robot, self._xp = robot, xp
        self._rates = (1 - np.exp(-robot.period / np.array(MEMORY)))[:, None].astype(np.float32)
        self._observations = xp.zeros((count, observation_size(robot)), dtype=xp.float32)
        frames = self._observations[:, :-2].reshape(count, 1 + len(MEMORY), -1)
        self._frame, self._means, self._clock = (
            frames[:, :1],
            frames[:, 1:],
            self._observations[:, -2:],
        )
        self._fresh: Array | None = xp.ones(count, dtype=bool)
        """The mask of the robots that have no history, or None."""
        walks = robot.floating and bool(robot.description.feet)
        self._velocities = walks * np.equal.outer(robot.feature_names, VELOCITIES)
        self._velocities = self._velocities * [1, 1, _TURN_LEVER * robot.size] / robot.size**0.5
        joints = np.ones(len(robot.home))
        self._origin = np.r_[0, 0, 1, 0, 0, 0, robot.home, 0 * joints, robot.home][None]
        scales = np.kron([_POSITION_SCALE, _VELOCITY_SCALE, _POSITION_SCALE], joints)
        self._scales = np.r_[BODY_SCALES, scales][None]
        self.phase, self.amplitude = xp.zeros((2, count))
        """(n,) of the gait clock, in rad and from 0 to 1."""
        self.set_peaks(xp.zeros((count, len(robot.feature_names))))

    def reset(self, mask: Array | None = None) -> None:
        """Forget the history of the robots in this mask, or of all."""
        mask = self._xp.ones(len(self.phase), dtype=bool) if mask is None else mask
        self._fresh = mask if self._fresh is None else mask | self._fresh
        self.amplitude = self.amplitude * ~mask

    def set_peaks(self, peaks: Array) -> None:
        """Set the clock's pace from the features (n, features) at which B·z is highest."""
        xp, period = self._xp, self._robot.period
        velocities = peaks @ xp.constant(self._velocities)
        speeds = xp.einsum("ij,ij->i", velocities, velocities) ** 0.5
        self._turns = (
            2 * np.pi * period / self._robot.size**0.5 * (_CADENCE + _CADENCE_GAIN * speeds)
        )
        self._changes = xp.where(speeds > _STILL, period / _STARTING, -period / _STOPPING)

    def __call__(
        self, positions: Array, velocities: Array, up: Array, gyro: Array, targets: Array
    ) -> Array:
        """Take in one tick, and give the observations (n, `observation_size`).

        The next call overwrites them.

        Args:
            positions: (n, joints) as measured.
            velocities: (n, joints) as measured.
            up: (n, 3) the world's z axis in the base's frame, from the IMU.
            gyro: (n, 3) in rad/s.
            targets: (n, joints) the last that were sent.
        """
        xp, frame, means = self._xp, self._frame, self._means
        senses = xp.concatenate((up, gyro, positions, velocities, targets), 1)
        senses -= xp.constant(self._origin)
        frame[:, 0] = senses * xp.constant(self._scales)
        means += xp.constant(self._rates) * (frame - means)
        if self._fresh is not None:
            means[:], self._fresh = xp.where(self._fresh[:, None, None], frame, means), None
        self.phase = (self.phase + self._turns) % (2 * np.pi)  # or float32 would lose its steps
        self.amplitude = (self.amplitude + self._changes).clip(0, 1)
        for column, wave in enumerate((xp.sin, xp.cos)):
            self._clock[:, column] = _CLOCK_SCALE * self.amplitude * wave(self.phase)
        return self._observations

    def constants(self) -> dict[str, object]:
        """The numbers with which another program can build the same observations."""
        tempo = self._robot.size**-0.5
        return {
            "frame_origin": self._origin[0].tolist(),
            "frame_scale": self._scales[0].tolist(),
            "mean_rates": self._rates[:, 0].tolist(),
            "clock_velocity_weights": self._velocities.tolist(),
            "clock_frequency": _CADENCE * tempo,
            "clock_frequency_gain": _CADENCE_GAIN * tempo,
            "clock_least_speed": _STILL,
            "clock_rise_time": _STARTING,
            "clock_fall_time": _STOPPING,
            "clock_scale": _CLOCK_SCALE,
        }


def frame_size(robot: MujocoRobot) -> int:
    """How many numbers the senses of one tick are."""
    return len(BODY_SCALES) + 3 * len(robot.home)


def observation_size(robot: MujocoRobot) -> int:
    """How many numbers an observation is: a frame, its running means, and the clock."""
    return (1 + len(MEMORY)) * frame_size(robot) + 2
