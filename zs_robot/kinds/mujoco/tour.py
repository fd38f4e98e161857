"""The demo's tour for a robot of the kind `mujoco`: formulas over whichever features it has."""

from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.robots.features import Feature
from zs_robot.ros.tour import Stop, Tour
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile

_STOP_TIME, _STAND_UP_TIME = 3.0, 3.0  # s
_TOLERANCE = 0.5  # of the way from a feature's neutral value to its target
_STATE_TIMEOUT = 0.5  # s, for a simulation that lags while a browser takes the CPU

# A title, a formula, and the features that it asks for. Each has a share of the way from its
# neutral value to the top of its range, or if negative to the bottom. Speeds change by small steps.
_LEGGED_STOPS = (
    ("Stand tall", "height", {"height": 0.7}),
    ("Bow", "near(pitch, {pitch}, 0.1)", {"pitch": 0.7}),
    ("Tilt its head", "-abs(roll - {roll})", {"roll": 0.6}),
    ("Give a paw", "min({paw}, {lift})", {"paw": 0.6}),
    ("Creep", "near(vx, {vx}, 0.3) * near(height, {height}, 0.05)", {"vx": 0.12, "height": -0.6}),
    ("Trot", "-abs(vx - {vx})", {"vx": 0.3}),
    ("Run a circle", "-abs(vx - {vx}) - abs(wz - {wz})", {"vx": 0.3, "wz": 0.5}),
    ("Chase its tail", "near(wz, {wz}, 0.5)", {"wz": 0.8}),
    ("Step sideways", "near(vy, {vy}, 0.3)", {"vy": -0.5}),
    ("Back away", "near(vx, {vx}, 0.3)", {"vx": -0.4}),
    ("Look up at you", "near(pitch, {pitch}, 0.1)", {"pitch": -0.6}),
)


def tour(robot: MujocoRobot) -> Tour:
    """The legged stops that the robot has the features for, or else a target for each feature."""
    features = {feature.name: feature for feature in robot.features}
    paw = next((name for name in features if name.endswith("_height")), "")
    features |= {"paw": features[paw]} if paw else {}
    plans = [plan for plan in _LEGGED_STOPS if set(plan[2]) <= set(features)] or [
        (f"Hold {name}", f"-abs({name} - {{{name}}})", {name: 0.4}) for name in features
    ]
    stops: list[Stop] = []
    for title, template, shares in plans:
        targets, expected = {}, {}
        for name, share in shares.items():
            start, target = _way(features[name], share)
            margin = _TOLERANCE * abs(target - start)
            targets[name] = f"{target:.2f}"
            expected[features[name].name] = target - margin, target + margin
        text = template.format(**targets | {"paw": paw, "lift": targets.get("paw")})
        seconds = _STOP_TIME + _STAND_UP_TIME * (not stops)
        stops.append(Stop(f"{title}: {text}", TaskFile(Formula(text)), seconds, expected))
    example = f'formula "{robot.feature_names[0]}"'
    return Tour(stops, {"safety": {"state_timeout": _STATE_TIMEOUT}}, example)


def _way(feature: Feature, share: float) -> tuple[float, float]:
    """A feature's neutral value, and the value at this share of the way to an end of its range."""
    start = (
        max(feature.lower, min(0, feature.upper)) if feature.neutral is None else feature.neutral
    )
    return start, start + abs(share) * ((feature.upper if share > 0 else feature.lower) - start)
