<mujoco model="ur5e">
  <compiler angle="degree" autolimits="true" />
  <option timestep="0.002" integrator="implicitfast" />

  <default>
    <joint axis="0 0 1" range="-360 360" armature="0.1" />
    <geom type="capsule" condim="1" solref="0.01 1" rgba="0.75 0.76 0.78 1" />
    <default class="housing">
      <geom rgba="0.49 0.68 0.84 1" />
    </default>
    
    <default class="large">
      <position kp="16000" kv="480" forcerange="-150 150" />
    </default>
    <default class="small">
      <position kp="2000" kv="60" forcerange="-28 28" />
    </default>
  </default>

  <worldbody>
    <light pos="0 0 3" dir="0 0 -1" />
    <geom name="table" type="plane" size="1.2 1.2 0.1" rgba="0.82 0.77 0.68 1" />
    <body name="base_link">
      <body name="base" quat="0 0 0 1">
        <geom name="base" type="cylinder" fromto="0 0 0 0 0 0.1" size="0.076" />
        
        <body name="shoulder_link" pos="0 0 0.1625" gravcomp="1">
          <joint name="shoulder_pan_joint" />
          <geom name="shoulder" class="housing" fromto="0 0 -0.04 0 0 0.02" size="0.06" mass="3.761" />
          <body name="upper_arm_link" euler="90 0 0" gravcomp="1">
            <joint name="shoulder_lift_joint" />
            <geom name="upper_arm_root" class="housing" fromto="0 0 0.06 0 0 0.15" size="0.06" mass="3.3" />
            <geom name="upper_arm" fromto="0 0 0.138 -0.425 0 0.138" size="0.05" mass="1.458" />
            <geom name="upper_arm_end" class="housing" fromto="-0.425 0 0.08 -0.425 0 0.15" size="0.06" mass="3.3" />
            <body name="forearm_link" pos="-0.425 0 0" gravcomp="1">
              <joint name="elbow_joint" range="-180 180" />
              <geom name="forearm_root" class="housing" fromto="0 0 0.015 0 0 0.05" size="0.058" mass="0.8" />
              <geom name="forearm" fromto="0 0 0.007 -0.3922 0 0.007" size="0.04" mass="0.846" />
              <geom name="forearm_end" class="housing" fromto="-0.3922 0 -0.01 -0.3922 0 0.04" size="0.04" mass="1.2" />
              <body name="wrist_1_link" pos="-0.3922 0 0.1333" gravcomp="1">
                <joint name="wrist_1_joint" />
                <geom name="wrist_1_root" fromto="0 0 -0.05 0 0 0" size="0.038" mass="0.37" />
                <geom name="wrist_1" class="housing" fromto="0 0.02 0 0 -0.05 0" size="0.04" mass="1" />
                <body name="wrist_2_link" pos="0 -0.0997 0" euler="90 0 0" gravcomp="1">
                  <joint name="wrist_2_joint" />
                  <geom name="wrist_2" class="housing" fromto="0 -0.02 0 0 0.03 0" size="0.04" mass="1.3" />
                  <body name="wrist_3_link" pos="0 0.0996 0" euler="-90 0 0" gravcomp="1">
                    <joint name="wrist_3_joint" />
                    <geom name="wrist_3" type="cylinder" fromto="0 0 -0.06 0 0 0" size="0.038" mass="0.365" />
                    <site name="tool0" />
                  <body gravcomp="1"><geom name="gripper_coupling" type="cylinder" fromto="0 0 0 0 0 0.03" size="0.036" mass="0.2" rgba="0.2 0.2 0.22 1" />
    <geom name="palm" type="box" pos="0 0 0.05" size="0.022 0.055 0.02" mass="0.5" rgba="0.2 0.2 0.22 1" />
    <site name="fingertips" pos="0 0 0.14" />
    <body name="left_finger" pos="0 0.005 0.105" gravcomp="1">
      <joint name="finger_joint" type="slide" axis="0 1 0" range="0 0.0425" />
      <geom name="left_finger" type="box" size="0.01 0.005 0.035" mass="0.04" />
    </body>
    <body name="right_finger" pos="0 -0.005 0.105" gravcomp="1">
      <joint name="right_finger_joint" type="slide" axis="0 -1 0" range="0 0.0425" />
      <geom name="right_finger" type="box" size="0.01 0.005 0.035" mass="0.04" />
    </body>
  </body></body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  
  <contact>
    <exclude body1="base" body2="shoulder_link" />
    <exclude body1="base" body2="upper_arm_link" />
    <exclude body1="wrist_1_link" body2="wrist_3_link" />
  </contact>

  <actuator>
    <position class="large" joint="shoulder_pan_joint" />
    <position class="large" joint="shoulder_lift_joint" />
    <position class="large" joint="elbow_joint" />
    <position class="small" joint="wrist_1_joint" />
    <position class="small" joint="wrist_2_joint" />
    <position class="small" joint="wrist_3_joint" />
  </actuator>
<equality>
    <joint joint1="right_finger_joint" joint2="finger_joint" />
  </equality>
</mujoco>