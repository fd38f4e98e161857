<!-- A TurtleBot3 Burger on a floor. Frames, wheels and masses are the maker's. Shapes, friction and
     motor gains are estimates. The world frame is odom. -->
<mujoco model="turtlebot3">
  <compiler angle="degree" autolimits="true"/>
  <option timestep="0.005" integrator="implicitfast"/>

  <default>
    <!-- The lidar sees only group 0, so the robot's own shapes are in group 1. -->
    <default class="robot">
      <geom group="1" condim="1" priority="1" solref="0.01 1" rgba="0.17 0.18 0.2 1"/>
      <default class="wheel">
        <joint axis="0 1 0" armature="0.0005"/>
        <!-- An ellipsoid touches the floor at one point, as a narrow tyre does. -->
        <geom type="ellipsoid" size="0.033 0.009 0.033" mass="0.0285" condim="3" friction="1"
              rgba="0.08 0.08 0.09 1"/>
      </default>
    </default>
    <!-- Each motor reaches its speed in about 60 ms. -->
    <velocity kv="0.018" forcerange="-1.4 1.4"/>
  </default>

  <worldbody>
    <light pos="0 0 5" dir="0 0 -1" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.5" group="2" rgba="0.82 0.8 0.76 1"/>
    <body name="base_footprint" childclass="robot">
      <freejoint/>
      <body name="base_link" pos="0 0 0.01">
        <geom name="body" type="cylinder" fromto="-0.032 0 0.01 -0.032 0 0.143" size="0.07" mass="0.826"/>
        <geom name="caster" type="sphere" pos="-0.081 0 -0.004" size="0.006" mass="0.005"/>
        <body name="base_scan" pos="-0.032 0 0.172">
          <geom name="lidar" type="cylinder" fromto="0 0 -0.029 0 0 0.01" size="0.035" mass="0.114"
                rgba="0.2 0.45 0.75 1"/>
        </body>
        <body name="wheel_left_link" pos="0 0.08 0.023" childclass="wheel">
          <joint name="wheel_left_joint"/>
          <geom name="wheel_left"/>
        </body>
        <body name="wheel_right_link" pos="0 -0.08 0.023" childclass="wheel">
          <joint name="wheel_right_joint"/>
          <geom name="wheel_right"/>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- Left, then right. -->
  <actuator>
    <velocity joint="wheel_left_joint"/>
    <velocity joint="wheel_right_joint"/>
  </actuator>
</mujoco>
