<!-- A generic parallel gripper that opens 85 mm, in the frame of the flange that it is mounted on.
     It is no maker's product. A robot's YAML file mounts it with gripper.mjcf and gripper.mount. -->
<mujoco model="parallel_gripper">
  <worldbody>
    <geom name="gripper_coupling" type="cylinder" fromto="0 0 0 0 0 0.03" size="0.036" mass="0.2" rgba="0.2 0.2 0.22 1"/>
    <geom name="palm" type="box" pos="0 0 0.05" size="0.022 0.055 0.02" mass="0.5" rgba="0.2 0.2 0.22 1"/>
    <site name="fingertips" pos="0 0 0.14"/>
    <body name="left_finger" pos="0 0.005 0.105" gravcomp="1">
      <joint name="finger_joint" type="slide" axis="0 1 0" range="0 0.0425"/>
      <geom name="left_finger" type="box" size="0.01 0.005 0.035" mass="0.04"/>
    </body>
    <body name="right_finger" pos="0 -0.005 0.105" gravcomp="1">
      <joint name="right_finger_joint" type="slide" axis="0 -1 0" range="0 0.0425"/>
      <geom name="right_finger" type="box" size="0.01 0.005 0.035" mass="0.04"/>
    </body>
  </worldbody>
  <equality>
    <joint joint1="right_finger_joint" joint2="finger_joint"/>
  </equality>
</mujoco>
