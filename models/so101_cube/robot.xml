<mujoco model="so101">
  <compiler angle="radian" eulerseq="XYZ" autolimits="true" />
  <option timestep="0.002" integrator="implicitfast">
    <flag multiccd="disable" />
  </option>

  <default>
    <mesh scale="0.001 0.001 0.001" />
    <geom type="mesh" condim="1" solref="0.01 1" rgba="1 0.82 0.12 1" />
    <default class="motor">
      <geom rgba="0.2 0.2 0.22 1" />
    </default>
  </default>

  
  <asset>
    <mesh name="base" vertex="-31 -56 -3   -31 56 -3   65 -56 -3   65 56 -3                               -31 -56 24   -31 56 24   65 -56 24   65 56 24                               -31 -32 70   -31 32 70   65 -32 70   65 32 70" />
    <mesh name="shoulder" vertex="-51 -27 -38   -51 29 -38   13 -27 -38   13 29 -38                                   -51 -27  47   -51 29  47   13 -27  47   13 29  47" />
    <mesh name="lift_motor" vertex="-43 -20 -65   -43 20 -65   -18 -20 -65   -18 20 -65                                     -43 -20 -38   -43 20 -38   -18 -20 -38   -18 20 -38" />
    <mesh name="upper_arm" vertex="-131 -13 -14   -131 13 -14   13 -13 -14   13 13 -14                                    -131 -13  54   -131 13  54   13 -13  54   13 13  54" />
    <mesh name="elbow_motor" vertex="-126 -39 -2   -126 -13 -2   -100 -39 -2   -100 -13 -2                                      -126 -39 39   -126 -13 39   -100 -39 39   -100 -13 39" />
    <mesh name="lower_arm" vertex="-119 -16 -13   -119 22 -13   -90 22 -13   13 -13 -13   13 13 -13                                    -119 -16  53   -119 22  53   -90 22  53   13 -13  53   13 13  53" />
    <mesh name="wrist_motor" vertex="-146 -8 -2   -146 18 -2   -119 -8 -2   -119 18 -2                                      -146 -8 39   -146 18 39   -119 -8 39   -119 18 39" />
    <mesh name="wrist" vertex="-21 -66 -10   -21 13 -10   16 -66 -10   16 13 -10                                -21 -66  54   -21 13  54   16 -66  54   16 13  54" />
    <mesh name="gripper" vertex="-36 -29   2   -36 25   2   31 -29   2   31 25   2                                  -36 -29 -40   -36 25 -40   31 -29 -40   31 25 -40" />
    </asset>

  <worldbody>
    <light pos="0 0 3" dir="0 0 -1" />
    <geom name="table" type="plane" size="0.6 0.6 0.1" rgba="0.82 0.77 0.68 1" />
    <body name="base_link">
      <geom name="base" mesh="base" />
      <body name="shoulder_link" pos="0.0388353 0 0.0624" quat="0 0 1 0" gravcomp="1">
        <joint name="shoulder_pan" range="-1.91986 1.91986" />
        <geom name="shoulder" mesh="shoulder" mass="0.045" />
        <geom name="lift_motor" class="motor" mesh="lift_motor" mass="0.055" />
        <body name="upper_arm_link" pos="-0.0303992 -0.0182778 -0.0542" quat="1 -1 -1 -1" gravcomp="1">
          <joint name="shoulder_lift" range="-1.74533 1.74533" />
          <geom name="upper_arm" mesh="upper_arm" mass="0.048" />
          <geom name="elbow_motor" class="motor" mesh="elbow_motor" mass="0.055" />
          <body name="lower_arm_link" pos="-0.11257 -0.028 0" quat="1 0 0 1" gravcomp="1">
            <joint name="elbow_flex" range="-1.69 1.69" />
            <geom name="lower_arm" mesh="lower_arm" mass="0.049" />
            <geom name="wrist_motor" class="motor" mesh="wrist_motor" mass="0.055" />
            <body name="wrist_link" pos="-0.1349 0.0052 0" quat="1 0 0 -1" gravcomp="1">
              <joint name="wrist_flex" range="-1.65806 1.65806" />
              <geom name="wrist" mesh="wrist" mass="0.079" />
              <body name="gripper_link" pos="0 -0.0611 0.0181" euler="1.570796 0.0486795 3.141593" gravcomp="1">
                <joint name="wrist_roll" range="-2.74385 2.84121" />
                <geom name="gripper" mesh="gripper" mass="0.077" />
                <site name="gripper_frame_link" pos="-0.0079 -0.000218 -0.0981274" quat="0 0 1 0" />
              <body pos="-0.0079 -0.000218 -0.0981274" quat="0 0 1 0" gravcomp="1"><body name="fixed_jaw" gravcomp="1">
      <geom name="fixed_jaw" mesh="fixed_jaw" mass="0.008" />
      <geom name="fixed_pad" mesh="fixed_pad" mass="0.002" />
    </body>
    <body name="moving_jaw" pos="-0.0281 0 -0.0747" gravcomp="1">
      <joint name="gripper" axis="0 -1 0" range="-0.174533 1.74533" />
      <geom name="moving_jaw" mesh="moving_jaw" mass="0.01" />
      <geom name="moving_pad" mesh="moving_pad" mass="0.002" />
    </body>
  </body></body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
<asset>
    <mesh name="fixed_jaw" vertex="5.4 -14 -58   5.4 14 -58   28 -14 -58   28 14 -58                                    2 -7 -10   2 7 -10   11 -7 -10   11 7 -10" />
    <mesh name="fixed_pad" vertex="0 -7 -10   0 7 -10   11 -7 -10   11 7 -10                                    0 -5 6.3   0 5 6.3   6 -5 6.3   6 5 6.3" />
    <mesh name="moving_jaw" vertex="8.3 -12 17   8.3 12 17   -9 -12 17   -9 12 17                                     10.3 -7 65   10.3 7 65   -2 -7 65   -2 7 65" />
    <mesh name="moving_pad" vertex="12.3 -7 65   12.3 7 65   -2 -7 65   -2 7 65                                     12.3 -5 82   12.3 5 82   6 -5 82   6 5 82" />
  </asset>
  </mujoco>