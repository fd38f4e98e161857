"""Convex decomposition of a mesh into a few small hulls, for quick distance queries."""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, HalfspaceIntersection

from zs_robot.robots.importing.solids import CORNERS

DECIMALS = 4
"""The decimals of a vertex in metres. Hulls are padded so that rounding loses nothing."""
_PADDING = 1e-4  # m
_MAX_FACES = 36
_SPLITS = 2  # one after the other, so there are at most four pieces
_SPLIT_VOLUME = 0.75  # of a hull's volume, that its two halves may keep at most
_CUTS = np.linspace(0.2, 0.8, 7)  # of the extent along an axis
_SAMPLES = 3000


def convex_pieces(triangles: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """The vertices (n, 3) of hulls that together enclose all the triangles (m, 3, 3)."""
    return [
        bounding_hull(piece.reshape(-1, 3), tolerance)
        for piece in _split(triangles, tolerance, _SPLITS)
    ]


def bounding_hull(points: np.ndarray, tolerance: float) -> np.ndarray:
    """The vertices of a hull around the points, within about `tolerance` of them if few will do.

    Starting from the bounding box, each step adds the exact hull's face that cuts off most.
    """
    points = (hull_vertices(points)[:, None] + _PADDING * CORNERS).reshape(-1, 3)
    hull = ConvexHull(points, qhull_options="QJ")
    normals = np.vstack([np.eye(3), -np.eye(3)])
    planes = np.column_stack([normals, -(points @ normals.T).max(0)])
    while True:
        vertices = HalfspaceIntersection(planes, points.mean(0), qhull_options="QJ").intersections
        depths = (vertices @ hull.equations[:, :3].T + hull.equations[:, 3]).max(0)
        if depths.max() <= tolerance or len(planes) == _MAX_FACES:
            return np.unique(vertices.round(DECIMALS), axis=0)
        normal = hull.equations[depths.argmax(), :3]
        planes = np.vstack([planes, [*normal, -(points @ normal).max()]])


def hull_vertices(points: np.ndarray) -> np.ndarray:
    """The vertices of the convex hull of points (n, 3)."""
    points = np.unique(points, axis=0)
    return points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 8 else points


def _split(triangles: np.ndarray, tolerance: float, splits: int) -> list[np.ndarray]:
    """Cut a mesh by the plane that shrinks its hulls most, if that saves enough volume."""
    surface = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    if splits == 0 or surface.area == 0:
        return [triangles]
    points = trimesh.sample.sample_surface(surface, _SAMPLES, seed=0)[0]
    axes = np.vstack([np.eye(3), np.linalg.eigh(np.cov(points.T))[1].T])
    cuts = [
        (axis, heights.min() + share * np.ptp(heights))
        for axis, heights in zip(axes, axes @ points.T, strict=True)
        for share in _CUTS
    ]
    volumes = [
        _volume(points[points @ axis < height]) + _volume(points[points @ axis >= height])
        for axis, height in cuts
    ]
    whole, (axis, height) = _volume(points), cuts[np.argmin(volumes)]
    if min(volumes) > min(_SPLIT_VOLUME * whole, whole - (15 * tolerance) ** 3):
        return [triangles]
    pieces = []
    for side in (axis, -axis):
        vertices, faces, _ = trimesh.intersections.slice_faces_plane(
            surface.vertices, surface.faces, side, height * axis
        )
        pieces += _split(vertices[faces], tolerance, splits - 1)
    return pieces


def _volume(points: np.ndarray) -> float:
    return float(ConvexHull(points, qhull_options="QJ").volume) if len(points) > 4 else 0.0
