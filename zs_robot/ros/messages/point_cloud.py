"""PointCloud2 messages to arrays."""

from typing import Any

import numpy as np

from zs_robot.errors import InputError
from zs_robot.tasks.types import check_sample_count

FIELDS = ("x", "y", "z", "reward")
_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))  # of PointField


def read_cloud(cloud: Any) -> np.ndarray:
    """The x, y, z and reward (n, 4) of each point, whatever the cloud's layout and types."""
    check_sample_count(cloud.width * cloud.height)
    if cloud.width * cloud.height == 0:
        return np.empty((0, len(FIELDS)))
    fields = {field.name: field for field in cloud.fields}
    for name in FIELDS:
        if name not in fields:
            present = ", ".join(fields) or "none"
            raise InputError(f"the cloud has no field '{name}' (its fields: {present})")
    return np.stack([_column(cloud, fields[name]).ravel() for name in FIELDS], axis=1, dtype=float)


def _column(cloud: Any, field: Any) -> np.ndarray:
    if field.datatype not in _TYPES:
        raise InputError(f"the cloud's field '{field.name}' has the unknown type {field.datatype}")
    kind = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES[field.datatype])
    row = cloud.width * cloud.point_step
    row_step = max(row, cloud.row_step)
    if field.offset + kind.itemsize > cloud.point_step:
        raise InputError(f"the cloud's field '{field.name}' does not fit in its point_step")
    if len(cloud.data) < (cloud.height - 1) * row_step + row:
        raise InputError("the cloud's data is shorter than its width, height and point_step say")
    shape, strides = (cloud.height, cloud.width), (row_step, cloud.point_step)
    return np.ndarray(shape, kind, cloud.data, field.offset, strides)
