name: so101
kind: arm
mjcf: robot.xml
rate: 50.0
base_frame: base_link
tool_frame: gripper_frame_link
joints:
- shoulder_pan
- shoulder_lift
- elbow_flex
- wrist_flex
- wrist_roll
continuous: []
home:
- 0.0
- -0.5
- 0.4
- 0.9
- 0.0
workspace:
  centre:
  - 0.054
  - 0.0
  - 0.123
  min_radius: 0.11
  max_radius: 0.43
  min_height: 0.015
  max_height: null
  min_axis_distance: 0.0
  box: null
limits:
  joint_speed: 1.5
  joint_acceleration: 8.0
  joint_jerk: 400.0
  tool_speed: 0.5
  clearance: 0.005
  max_lead: 0.25
  joint_scales: null
servos:
  shoulder_pan:
    stiffness: 180.0
    damping: 5.4
    effort: 2.9
  shoulder_lift:
    stiffness: 180.0
    damping: 5.4
    effort: 2.9
  elbow_flex:
    stiffness: 100.0
    damping: 3.0
    effort: 2.9
  wrist_flex:
    stiffness: 60.0
    damping: 1.8
    effort: 2.9
  wrist_roll:
    stiffness: 60.0
    damping: 1.8
    effort: 2.9
touching:
- - base_link
  - shoulder_link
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
