name: ur5e_cube
kind: tabletop
mjcf: robot.xml
rate: 100.0
base_frame: base_link
tool_frame: fingertips
joints:
- shoulder_pan_joint
- shoulder_lift_joint
- elbow_joint
- wrist_1_joint
- wrist_2_joint
- wrist_3_joint
continuous: []
home:
- -0.27
- -1.53
- 1.99
- -2.0308
- -1.5708
- -0.27
workspace:
  centre:
  - 0.0
  - 0.0
  - 0.1625
  min_radius: 0.25
  max_radius: 0.9
  min_height: 0.03
  max_height: null
  min_axis_distance: 0.034
  box: null
limits:
  joint_speed: 2.0
  joint_acceleration: 16.0
  joint_jerk: 800.0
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
  joint: finger_joint
  closed: 0.0
  open: 0.0425
  fingers:
  - left_finger
  - right_finger
  finger_size:
  - 0.02
  - 0.01
  - 0.07
  speed: 0.15
  squeeze: 0.01
  force: 20.0
  mjcf: null
  mount: null
object:
  shape: box
  size:
  - 0.04
  - 0.04
  - 0.04
  mass: 0.06
  friction: 0.5
area:
  lower:
  - 0.25
  - -0.25
  upper:
  - 0.75
  - 0.25
  lift: 0.25
handling:
  tool_speed: 0.2
  turn_speed: 1.5
  contact_speed: 0.1
  press: 0.0003
