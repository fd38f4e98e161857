<!-- A Unitree Go2 of primitive shapes. Lengths, masses and ranges are from Unitree's description. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>

  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.01" frictionloss="0.2"/>
    <geom contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <default class="hip"><joint axis="1 0 0" range="-1.0472 1.0472"/></default>
    <default class="front_thigh"><joint range="-1.5708 3.4907"/></default>
    <default class="rear_thigh"><joint range="-0.5236 4.5379"/></default>
    <default class="calf"><joint range="-2.7227 -0.83776"/></default>
    <default class="dark">
      <geom rgba="0.13 0.14 0.16 1"/>
      <default class="motor"><geom type="cylinder" size="0.044"/></default>
      <default class="knee"><geom size="0.019" contype="1"/></default>
      <default class="ankle"><geom type="capsule" fromto="0.012 0 -0.12 0 0 -0.205" size="0.0095"/></default>
      <default class="foot"><geom pos="0 0 -0.213" size="0.022" contype="1" friction="0.8"/></default>
    </default>
    <default class="shoulder"><geom type="ellipsoid" size="0.052 0.032 0.054"/></default>
    <default class="thigh_shell"><geom type="ellipsoid" pos="0 0 -0.075" size="0.036 0.021 0.125"/></default>
    <default class="thigh_bone"><geom type="capsule" fromto="0 0 -0.1 0 0 -0.205" size="0.016"/></default>
    <default class="shin"><geom type="capsule" fromto="0 0 0 0.012 0 -0.12" size="0.012"/></default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.32">
      <freejoint/>
      <inertial pos="0.021 0 -0.005" mass="6.921" diaginertia="0.0245 0.098 0.107"/>
      <geom name="trunk" type="box" size="0.188 0.047 0.057" contype="1"/>
      <geom type="capsule" fromto="-0.19 0.022 0.008 0.2 0.022 0.008" size="0.056"/>
      <geom type="capsule" fromto="-0.19 -0.022 0.008 0.2 -0.022 0.008" size="0.056"/>
      <geom type="ellipsoid" size="0.16 0.098 0.06"/>
      <geom name="head" type="ellipsoid" pos="0.262 0 0.012" size="0.075 0.056 0.054"/>
      <geom name="visor" class="dark" type="ellipsoid" pos="0.305 0 0.018" size="0.036 0.038 0.03"/>
      <geom name="lidar" class="dark" pos="0.285 0 -0.045" size="0.032"/>
      <geom name="strap" class="dark" type="box" pos="0 0 0.062" size="0.11 0.022 0.004"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial pos="-0.0054 0.0019 0" mass="0.678" diaginertia="0.00048 0.00088 0.0006"/>
        <joint name="FL_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 0 0 0 0.07 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.0037 -0.0223 -0.0327" mass="1.152" diaginertia="0.0058 0.0058 0.001"/>
          <joint name="FL_thigh_joint" class="front_thigh"/>
          <geom class="shoulder"/>
          <geom class="thigh_shell"/>
          <geom class="thigh_bone"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial pos="0.006 0 -0.141" mass="0.241" diaginertia="0.0015 0.0015 0.00005"/>
            <joint name="FL_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom class="ankle"/>
            <geom name="FL" class="foot"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial pos="-0.0054 -0.0019 0" mass="0.678" diaginertia="0.00048 0.00088 0.0006"/>
        <joint name="FR_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 0 0 0 -0.07 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.0037 0.0223 -0.0327" mass="1.152" diaginertia="0.0058 0.0058 0.001"/>
          <joint name="FR_thigh_joint" class="front_thigh"/>
          <geom class="shoulder"/>
          <geom class="thigh_shell"/>
          <geom class="thigh_bone"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial pos="0.006 0 -0.141" mass="0.241" diaginertia="0.0015 0.0015 0.00005"/>
            <joint name="FR_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom class="ankle"/>
            <geom name="FR" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial pos="0.0054 0.0019 0" mass="0.678" diaginertia="0.00048 0.00088 0.0006"/>
        <joint name="RL_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 0 0 0 0.07 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.0037 -0.0223 -0.0327" mass="1.152" diaginertia="0.0058 0.0058 0.001"/>
          <joint name="RL_thigh_joint" class="rear_thigh"/>
          <geom class="shoulder"/>
          <geom class="thigh_shell"/>
          <geom class="thigh_bone"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial pos="0.006 0 -0.141" mass="0.241" diaginertia="0.0015 0.0015 0.00005"/>
            <joint name="RL_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom class="ankle"/>
            <geom name="RL" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial pos="0.0054 -0.0019 0" mass="0.678" diaginertia="0.00048 0.00088 0.0006"/>
        <joint name="RR_hip_joint" class="hip"/>
        <geom class="motor" fromto="0 0 0 0 -0.07 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.0037 0.0223 -0.0327" mass="1.152" diaginertia="0.0058 0.0058 0.001"/>
          <joint name="RR_thigh_joint" class="rear_thigh"/>
          <geom class="shoulder"/>
          <geom class="thigh_shell"/>
          <geom class="thigh_bone"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial pos="0.006 0 -0.141" mass="0.241" diaginertia="0.0015 0.0015 0.00005"/>
            <joint name="RR_calf_joint" class="calf"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom class="ankle"/>
            <geom name="RR" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
