"""Small robot files for the tests to import."""

import trimesh

LIMIT = '<limit lower="{}" upper="{}" velocity="{}" effort="20"/>'


def link(name, geometry="", origin="0 0 0", tag="collision"):
    shape = f'<{tag}><origin xyz="{origin}"/><geometry>{geometry}</geometry></{tag}>'
    return f'<link name="{name}">{shape if geometry else ""}</link>\n'


def joint(name, kind, parent, child, xyz="0 0 0", axis="0 0 1", extra="", rpy="0 0 0"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{extra}</joint>\n'
    )


def crane(boom='<box size="0.04 0.04 0.2"/>'):
    """Five joints of all kinds on a turned pedestal, with two fingers and no inertias."""
    rod, finger = '<cylinder radius="0.015" length="0.08"/>', '<box size="0.01 0.01 0.04"/>'
    parts = [
        link("world"),
        link("foot", '<cylinder radius="0.05" length="0.1"/>', "0 0 0.05"),
        link("turret", '<sphere radius="0.03"/>', "0 0 0.03"),
        link("bracket"),
        link("boom", boom, "0 0 0.1"),
        link("ram", rod, "0 0 0.02", tag="visual"),
        link("forearm"),
        link("hand", '<box size="0.04 0.04 0.03"/>', "0 0 0.015"),
        link("left", finger, "0 0 0.02"),
        link("right", finger, "0 0 0.02"),
        link("tip"),
        joint("mount", "fixed", "world", "foot", "0.05 0 0.1", rpy="0 0 0.5"),
        joint("slew", "continuous", "foot", "turret", "0 0 0.1"),
        joint("weld", "fixed", "turret", "bracket", "0.02 0 0.04", rpy="0 0 1.5708"),
        joint(
            "luff", "revolute", "bracket", "boom", "0 0 0.03", "1 0 0", LIMIT.format(-1.7, 1.7, 1)
        ),
        joint("extend", "prismatic", "boom", "ram", "0 0 0.18", extra=LIMIT.format(0, 0.08, 0.03)),
        joint("bend", "revolute", "ram", "forearm", "0 0 0.08", "1 0 0", LIMIT.format(-2, 2, 3)),
        joint("roll", "revolute", "forearm", "hand", "0 0 0.1"),
        joint("grip", "prismatic", "hand", "left", "0 0 0.03", "0 1 0", LIMIT.format(0, 0.05, 1)),
        joint("follow", "continuous", "hand", "right", "0 0 0.03", "1 0 0", MIMIC),
        joint("tool", "fixed", "hand", "tip", "0 0 0.07", rpy="3.14159 0 0"),
    ]
    return f'<?xml version="1.0"?>\n<robot name="crane">\n{"".join(parts)}</robot>\n'


MIMIC = '<mimic joint="grip" multiplier="20"/>'


def angle_bracket():
    """An L of two bars, 20 cm long and 2 cm thick."""
    bars = [[(0, 0, 0), (0.02, 0.02, 0.2)], [(0, 0, 0), (0.2, 0.02, 0.02)]]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=bounds) for bounds in bars])


SCENE = """<mujoco model="scene"><include file="parts/arm.xml"/><worldbody>
  <geom type="plane" size="1 1 1" pos="0 0 -0.02"/>
  <geom name="wall" type="box" size="0.02 0.5 0.3" pos="-0.35 0 0.3"/>
  <body name="cube" pos="0.3 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>
</worldbody></mujoco>"""
ARM = """<mujoco><default><geom type="capsule" size="0.02"/><joint axis="0 1 0" range="-100 100"/>
  <default class="skin"><geom contype="0" conaffinity="0" size="0.2"/></default>
  <default class="finger"><joint type="slide" range="0 0.03"/></default></default>
<worldbody><body name="base" euler="0 0 30"><geom fromto="0 0 0 0 0 0.08"/>
  <body name="upper" pos="0 0 0.12"><joint name="yaw" axis="0 0 1"/><joint name="pitch" ref="20"/>
    <geom fromto="0 0 0 0 0 0.2"/><geom class="skin" fromto="0 0 0 0 0 0.2"/>
    <body name="lower" pos="0 0 0.25"><joint name="elbow" pos="0 0 -0.05"/>
      <geom fromto="0 0 -0.05 0 0 0.1"/><site name="pinch" pos="0 0 0.16" euler="0 90 0"/>
      <body name="a" pos="0 0 0.14"><joint name="a" class="finger"/><geom size="0.005 0.02"/></body>
      <body name="b" pos="0 0 0.14"><joint name="b" class="finger" range="-1 1"/>
        <geom size="0.005 0.02"/></body>
</body></body></body></worldbody>
<tendon><fixed name="split"><joint joint="a" coef="1"/></fixed></tendon>
<equality><joint joint1="b" joint2="a" polycoef="0 -1 0 0 0"/></equality>
<actuator><motor joint="elbow" gear="10" forcerange="-9 9"/><general tendon="split"/></actuator>
</mujoco>"""
