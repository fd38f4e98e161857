name: so101_cube
kind: tabletop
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
- -0.19
- 0.29
- 1.4708
- 0.0
workspace:
  centre:
  - 0.054
  - 0.0
  - 0.123
  min_radius: 0.11
  max_radius: 0.43
  min_height: 0.02
  max_height: null
  min_axis_distance: 0.0
  box: null
limits:
  joint_speed: 2.0
  joint_acceleration: 16.0
  joint_jerk: 800.0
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
  object_pose: 1.0
tool:
  offset:
  - 0.0
  - 0.0
  - 0.0
  shapes: []
table_height: 0.0
calibration: null
gripper:
  joint: gripper
  closed: -0.17
  open: 0.43
  fingers:
  - fixed_jaw
  - moving_jaw
  finger_size:
  - 0.013
  - 0.01
  - 0.064
  speed: 0.09
  squeeze: 0.006
  force: 5.0
  mjcf: null
  mount: null
object:
  shape: box
  size:
  - 0.02
  - 0.02
  - 0.02
  mass: 0.01
  friction: 0.5
area:
  lower:
  - 0.145
  - -0.08
  upper:
  - 0.25
  - 0.08
  lift: 0.045
handling:
  tool_speed: 0.12
  turn_speed: 1.2
  contact_speed: 0.06
  press: 0.004
