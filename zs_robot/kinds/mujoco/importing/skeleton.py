"""A legged robot as rigid bodies, in a frame at the centre of its hips: x forward, y left, z up."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.importing.limbs import NOT_LEGGED, Limb, find_legs
from zs_robot.robots.importing.importer import MissingTipError
from zs_robot.robots.importing.solids import Primitive, Solid, moved, transform
from zs_robot.robots.importing.tree import Joint, Link, Tree, with_range

PARALLEL = 0.9
"""The least cosine between two axes that count as parallel."""
_FOOT_RADII = (0.025, 0.05, 0.12)  # of a leg's length: the least, the usual and the most
_TIP = 0.85  # of the way from the last joint to the farthest point: where the foot begins
_CENTRED = 0.1  # of a body's reach: one whose middle is this near its axis is a wheel
_OVERSIZE = 30.0  # times the span of the joints
_ROWS = {2: ("",), 4: ("F", "R"), 6: ("F", "M", "R"), 8: ("F", "FM", "RM", "R")}


@dataclass
class Body:
    """Links that move as one, in the skeleton's frame with the legs' joints at zero."""

    name: str
    joint: Joint | None = None
    links: list[tuple[Link, np.ndarray]] = field(default_factory=list)
    """Each with its frame (4, 4)."""
    shapes: list[Primitive] = field(default_factory=list)
    """A mesh is replaced by its bounding box."""

    @property
    def mass(self) -> float:
        """The links' mass, in kg."""
        return float(sum(max(link.mass, 0) for link, _ in self.links))

    @property
    def points(self) -> np.ndarray:
        """(n, 3) the origins of its links, and the outlines of its shapes."""
        origins = [pose[:3, 3] for _, pose in self.links]
        return np.vstack([*origins, *(shape.points for shape in self.shapes)])


@dataclass(frozen=True)
class Leg:
    """A chain of bodies that ends in a sphere."""

    name: str
    bodies: list[Body]
    joints: list[Joint]
    foot: np.ndarray
    """(3,) the sphere's centre, with the joints at zero."""
    radius: float

    @property
    def bending(self) -> list[int]:
        """The indices of the joints that fold the leg: those parallel to the last."""
        return _bending(self.joints)

    def points(self, positions: Sequence[float] | np.ndarray) -> np.ndarray:
        """(joints + 1, 3) each joint's anchor and then the foot, at these joint positions."""
        pose, points = np.eye(4), []
        for joint, position in zip(self.joints, positions, strict=True):
            points.append(moved(joint.anchor, pose))
            pose = pose @ joint.motion(position)
        return np.array([*points, moved(self.foot, pose)])


@dataclass(frozen=True)
class Skeleton:
    """A trunk, and legs from front to rear, each left one before the right."""

    name: str
    trunk: Body
    legs: list[Leg]

    @property
    def mass(self) -> float:
        """The whole robot's mass, in kg."""
        return self.trunk.mass + sum(body.mass for leg in self.legs for body in leg.bodies)

    def soles(self, pose: np.ndarray) -> np.ndarray:
        """(legs, 3) the lowest point of each foot, at joint positions (legs, joints of a leg)."""
        legs = zip(self.legs, pose, strict=True)
        return np.array([leg.points(joints)[-1] - [0, 0, leg.radius] for leg, joints in legs])


def skeleton_of(tree: Tree, note: Callable[[str], None]) -> Skeleton:
    """The trunk and legs of a tree. Other joints are fixed at zero, or at their nearest limit."""
    top, limbs = find_legs(tree)
    driven = {link.name for limb in limbs for link in limb}
    links = [link for link in tree.links.values() if _carries(tree, top, link)]
    fixed = {
        link.joint.name: float(np.clip(0, *link.joint.range or (0, 0)))
        for link in links[1:]
        if link.joint and link.name not in driven
    }
    if fixed:
        note(f"not commanded, and taken to stay at zero or their nearest limit: {', '.join(fixed)}")
    poses = {link.name: tree.pose(link.name, fixed, top.name) for link in links}
    frame = _frame(top, limbs, poses, note)
    span = np.ptp([poses[name][:3, 3] for name in driven], axis=0).max()

    bodies: dict[str, Body] = {}
    for link in links:
        pose = frame @ poses[link.name]
        if link is top or link.name in driven:
            body = Body(link.name, None if link is top else _joint(link, pose))
        else:
            body = bodies[link.parent or top.name]
        bodies[link.name] = body
        body.links.append((link, pose))
        body.shapes += [_shape(link, solid, pose, span) for solid in _solids(link, note)]
    chains = [[bodies[link.name] for link in limb] for limb in limbs]
    return Skeleton(tree.name, bodies[top.name], _named([_leg(chain) for chain in chains]))


def _bending(joints: list[Joint]) -> list[int]:
    return [i for i, joint in enumerate(joints) if abs(joint.axis @ joints[-1].axis) > PARALLEL]


def _carries(tree: Tree, top: Link, link: Link) -> bool:
    return any(one is top for one in tree.ancestry(link.name))


def _frame(
    top: Link, limbs: list[Limb], poses: dict[str, np.ndarray], note: Callable[[str], None]
) -> np.ndarray:
    """The transform from the trunk link's frame to the skeleton's. It turns by right angles."""
    placed = [
        [_placed(link.joint, poses[link.name]) for link in limb if link.joint] for limb in limbs
    ]
    hips, knees = (np.array([joints[end].anchor for joints in placed]) for end in (0, -1))
    up, left = np.eye(3)[[2, 1]]
    if len(limbs) > 2 and (flat := np.ptp(hips, axis=0).argmin()) != 2:
        up = np.eye(3)[flat] * (-1 if (knees - hips)[:, flat].sum() > 0 else 1)
    across = np.abs([joints[-1].axis for joints in placed]).min(0)
    if up[1] or (across[0] > PARALLEL and not up[0]):  # the maker's y axis is not sideways
        sideways = np.eye(3)[(across - np.abs(up)).argmax()]
        left = np.cross(up, 1 - sideways - np.abs(up))
    turn = np.array([np.cross(left, up), left, up]) + 0.0
    if not np.allclose(turn, np.eye(3)):
        note(
            f"forward is taken to be {turn[0]} and up {turn[2]} in {top.name}: the IMU must report "
            "in a frame with x forward and z up"
        )
    return transform(-turn @ hips.mean(0), turn)


def _placed(joint: Joint, pose: np.ndarray) -> Joint:
    axis, anchor = pose[:3, :3] @ joint.axis, moved(joint.anchor, pose)
    return dataclasses.replace(joint, axis=axis, anchor=anchor)


def _joint(link: Link, pose: np.ndarray) -> Joint:
    assert link.joint
    joint = _placed(link.joint, pose)
    if joint.range == (0, 0):  # what CAD exporters write for no limits
        joint = dataclasses.replace(joint, range=None)
    return with_range(joint, lambda _: None)  # `ranges_for` narrows what is endless, and says so


def _solids(link: Link, note: Callable[[str], None]) -> list[Solid]:
    """A link's shapes. Legs are redrawn anyway, so a missing mesh need not stop the import."""
    try:
        return link.solids()
    except InputError as error:
        note(f"left out: {error}")
        return []


def _shape(link: Link, solid: Solid, pose: np.ndarray, span: float) -> Primitive:
    lower, upper = solid.points.min(0), solid.points.max(0)
    if (extent := (upper - lower).max()) > _OVERSIZE * span:
        raise InputError(
            f"a shape of {link.name} is {extent:.0f} m across: give its size in metres, or scale "
            "its mesh"
        )
    if isinstance(solid, Primitive):
        return dataclasses.replace(solid, pose=pose @ solid.pose)
    return Primitive("box", tuple((upper - lower) / 2), pose @ transform((lower + upper) / 2))


def _leg(bodies: list[Body]) -> Leg:
    """A leg whose foot is the maker's sphere, or else a sphere at the last body's end."""
    joints, shin = [body.joint for body in bodies if body.joint], bodies[-1]
    if len(_bending(joints)) < 2:
        raise MissingTipError(NOT_LEGGED)
    knee, points = joints[-1].anchor, shin.points
    distances = np.linalg.norm(points - knee, axis=1)
    length = np.linalg.norm(knee - joints[0].anchor) + distances.max()
    least, usual, most = length * np.array(_FOOT_RADII)
    if distances.max() <= most:
        raise InputError(
            f"nothing shows where the leg ends beyond {joints[-1].name}: give {shin.name} a shape "
            "(--meshes names a folder of meshes), or fix a link to it at the foot"
        )
    middle = (points.min(0) + points.max(0)) / 2 - knee
    if np.linalg.norm(np.cross(middle, joints[-1].axis)) < _CENTRED * distances.max():
        raise InputError(f"{shin.name} looks like a wheel: fix {joints[-1].name} to walk on it")

    def reach(point: np.ndarray) -> float:
        return float(np.linalg.norm(point - knee))

    spheres = [(one.pose[:3, 3], one.size[0]) for one in shin.shapes if one.kind == "sphere"]
    for centre, radius in sorted(spheres, key=lambda sphere: -reach(sphere[0])):
        if reach(centre) + radius > _TIP * distances.max():
            return Leg("", bodies, joints, centre, radius)
    centre = max((pose[:3, 3] for _, pose in shin.links), key=reach)
    marked = reach(centre) + most > _TIP * distances.max()
    if not marked:
        tip = points[distances > _TIP * distances.max()]
        centre = (tip.min(0) + tip.max(0)) / 2
    way = (centre - knee) / reach(centre)
    end = ((points - knee) @ way).max()
    if not marked:
        centre = knee + (end - usual) * way
    return Leg("", bodies, joints, centre, float(np.clip(end - reach(centre), least, most)))


def _named(legs: list[Leg]) -> list[Leg]:
    legs = sorted(legs, key=lambda leg: -leg.joints[0].anchor[0])
    left = [leg for leg in legs if leg.joints[0].anchor[1] > 0]
    right = [leg for leg in legs if leg.joints[0].anchor[1] < 0]
    if not len(left) == len(right) == len(legs) / 2:
        raise MissingTipError(NOT_LEGGED)
    return [
        dataclasses.replace(leg, name=row + side)
        for row, *pair in zip(_ROWS[len(legs)], left, right, strict=True)
        for side, leg in zip("LR", pair, strict=True)
    ]
