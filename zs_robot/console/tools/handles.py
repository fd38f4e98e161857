"""The arrows and rings by which goals and obstacles are dragged."""

from viser import TransformControlsHandle

from zs_robot.console.context import Context, untouched

_ANSWER = 1.0  # s that a handle stays where it was let go


def add_handle(desk: Context, name: str) -> TransformControlsHandle:
    """One in proportion to the robot. On a floor it stays level."""
    body = desk.body
    return desk.server.scene.add_transform_controls(
        name,
        scale=body.extent * (0.2 if body.flat else 0.3),
        line_width=4.0,
        active_axes=(True, True, not body.flat),
        depth_test=False,
        visible=False,
    )


def is_free(desk: Context, handle: TransformControlsHandle) -> bool:
    """Whether a handle may be put back where it belongs."""
    return desk.inbox.drag.target is not handle and untouched(handle, _ANSWER)
