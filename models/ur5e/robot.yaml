name: ur5e
kind: arm
mjcf: robot.xml
rate: 100.0
base_frame: base_link
tool_frame: tool0
joints:
- shoulder_pan_joint
- shoulder_lift_joint
- elbow_joint
- wrist_1_joint
- wrist_2_joint
- wrist_3_joint
continuous: []
home:
- 0.0
- -1.5708
- 1.5708
- -1.5708
- -1.5708
- 0.0
workspace:
  centre:
  - 0.0
  - 0.0
  - 0.1625
  min_radius: 0.25
  max_radius: 0.85
  min_height: 0.05
  max_height: null
  min_axis_distance: 0.034
  box: null
limits:
  joint_speed: 1.5
  joint_acceleration: 8.0
  joint_jerk: 400.0
  tool_speed: 1.0
  clearance: 0.01
  max_lead: 0.25
  joint_scales: null
servos: {}
touching: []
timeouts:
  joint_states: 0.1
  transforms: 1.0
  obstacles: null
  estop: null
tool:
  offset:
  - 0.0
  - 0.0
  - 0.0
  shapes: []
table_height: 0.0
calibration: null
