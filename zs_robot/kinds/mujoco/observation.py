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
        self._observations = np.zeros((count, observation_size(robot)), np.float32)
        frames = self._observations[:, :-2].reshape(count, 1 + len(MEMORY), -1)
        self._frame, self._means, self._clock = (
            frames[:, :1],
            frames[:, 1:],
            self._observations[:, -2:],
        )
        self._fresh, self._any_fresh = np.ones(count, bool), True
        walks = robot.floating and bool(robot.description.feet)
        self._velocities = walks * np.equal.outer(robot.feature_names, VELOCITIES)
        self._velocities = self._velocities * [1, 1, _TURN_LEVER * robot.size] / robot.size**0.5
        joints = np.ones(len(robot.home))
        self._origin = np.r_[0, 0, 1, 0, 0, 0, robot.home, 0 * joints, robot.home][None]
        scales = np.kron([_POSITION_SCALE, _VELOCITY_SCALE, _POSITION_SCALE], joints)
        self._scales = np.r_[BODY_SCALES, scales][None]
        self._phases, self._amplitudes = np.tile([0, np.pi / 2], (count, 1)), np.zeros((count, 2))
        self.phase, self.amplitude = self._phases[:, 0], self._amplitudes[:, 0]
        """(n,) of the gait clock, in rad and from 0 to 1."""
        self.set_peaks(np.zeros((count, len(robot.feature_names))))

    def reset(self, rows: np.ndarray | slice = slice(None)) -> None:
        """Forget the history of these robots."""
        self._fresh[rows], self._amplitudes[rows], self._any_fresh = True, 0, True

    def set_peaks(self, peaks: np.ndarray) -> None:
        """Set the clock's pace from the features (n, features) at which B·z is highest."""
        period = self._robot.period
        speeds = np.hypot.reduce(peaks @ self._velocities, 1)[:, None].repeat(2, 1)
        self._turns = (
            2 * np.pi * period / self._robot.size**0.5 * (_CADENCE + _CADENCE_GAIN * speeds)
        )
        self._changes = np.where(speeds > _STILL, period / _STARTING, -period / _STOPPING)

    def __call__(
        self,
        positions: np.ndarray,
        velocities: np.ndarray,
        up: np.ndarray,
        gyro: np.ndarray,
        targets: np.ndarray,
    ) -> np.ndarray:
        """Take in one tick, and give the observations (n, `observation_size`).

        The next call overwrites them.

        Args:
            positions: (n, joints) as measured.
            velocities: (n, joints) as measured.
            up: (n, 3) the world's z axis in the base's frame, from the IMU.
            gyro: (n, 3) in rad/s.
            targets: (n, joints) the last that were sent.
        """
        senses = np.concatenate((up, gyro, positions, velocities, targets), 1)
        frame, means, amplitudes = self._frame, self._means, self._amplitudes
        frame[:, 0] = self._scales * (senses - self._origin)
        means += self._rates * (frame - means)
        if self._any_fresh:
            means[self._fresh], self._fresh[:], self._any_fresh = frame[self._fresh], False, False
        self._phases += self._turns
        np.minimum(np.maximum(amplitudes + self._changes, 0.0), 1.0, out=amplitudes)
        self._clock[:] = _CLOCK_SCALE * amplitudes * np.sin(self._phases)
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
