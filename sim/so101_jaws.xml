<!-- The SO-101's own jaws, in gripper_frame_link, for so101.xml. The hinge and the outer dimensions
     follow the URDF of TheRobotStudio's SO-ARM100 project (Apache-2.0). The shapes are ours. -->
<mujoco model="so101_jaws">
  <!-- Convex hulls, in millimetres. Each jaw is a shank, and a pad that stands 2 mm proud of it. -->
  <asset>
    <mesh name="fixed_jaw" vertex="5.4 -14 -58   5.4 14 -58   28 -14 -58   28 14 -58
                                   2 -7 -10   2 7 -10   11 -7 -10   11 7 -10"/>
    <mesh name="fixed_pad" vertex="0 -7 -10   0 7 -10   11 -7 -10   11 7 -10
                                   0 -5 6.3   0 5 6.3   6 -5 6.3   6 5 6.3"/>
    <mesh name="moving_jaw" vertex="8.3 -12 17   8.3 12 17   -9 -12 17   -9 12 17
                                    10.3 -7 65   10.3 7 65   -2 -7 65   -2 7 65"/>
    <mesh name="moving_pad" vertex="12.3 -7 65   12.3 7 65   -2 -7 65   -2 7 65
                                    12.3 -5 82   12.3 5 82   6 -5 82   6 5 82"/>
  </asset>
  <worldbody>
    <body name="fixed_jaw" gravcomp="1">
      <geom name="fixed_jaw" mesh="fixed_jaw" mass="0.008"/>
      <geom name="fixed_pad" mesh="fixed_pad" mass="0.002"/>
    </body>
    <body name="moving_jaw" pos="-0.0281 0 -0.0747" gravcomp="1">
      <joint name="gripper" axis="0 -1 0" range="-0.174533 1.74533"/>
      <geom name="moving_jaw" mesh="moving_jaw" mass="0.01"/>
      <geom name="moving_pad" mesh="moving_pad" mass="0.002"/>
    </body>
  </worldbody>
</mujoco>
