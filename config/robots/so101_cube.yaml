# An SO-101 follower arm with its own jaw, and a small cube. Units: metres, radians, seconds.
name: so101_cube
kind: tabletop
mjcf: ../../sim/so101.xml   # relative to this file; holds the geometry and the joint ranges
base_frame: base_link
tool_frame: gripper_frame_link   # its z axis points the way that the fingers do
rate: 50.0

gripper:
  mjcf: ../../sim/so101_jaws.xml
  mount: gripper_frame_link
  joint: gripper
  closed: -0.17
  open: 0.43                   # 5 cm; any wider, and the jaws are far from parallel
  fingers: [fixed_jaw, moving_jaw]
  finger_size: [0.013, 0.01, 0.064]   # width, thickness, and free length under the palm
  speed: 0.09                  # of the opening
  squeeze: 0.006               # of the commanded opening under the measured one: it limits the grip
  force: 5.0                   # newtons at full squeeze, in simulation

# The tracker gives the pose of its centre. The jaws are parallel at 16 mm.
object:
  shape: box                   # or cylinder
  size: [0.02, 0.02, 0.02]
  mass: 0.01                   # kilograms, in simulation
  friction: 0.5                # on the table, in simulation

# Where the object's centre stays, and how high it may be lifted, with the tool pointing down.
area: {lower: [0.145, -0.08], upper: [0.25, 0.08], lift: 0.045}

# The tool's limits while it works on the object.
handling:
  tool_speed: 0.12
  turn_speed: 1.2
  contact_speed: 0.06          # at which a finger meets or pushes the object
  press: 0.004                 # of the target below a tool that the object stops

# The keys of an arm, which so101.yaml explains. At home the tool points down over the area.
joints:
  - shoulder_pan
  - shoulder_lift
  - elbow_flex
  - wrist_flex
  - wrist_roll
home: [0.0, -0.19, 0.29, 1.4708, 0.0]
workspace:
  centre: [0.054, 0.0, 0.123]
  min_radius: 0.11
  max_radius: 0.43
  min_height: 0.02
  box: null
limits:
  joint_speed: 2.0
  joint_acceleration: 16.0
  joint_jerk: 800.0
  tool_speed: 0.5
  clearance: 0.005
  max_lead: 0.25
servos:
  shoulder_pan: {stiffness: 180.0, damping: 5.4, effort: 2.9}
  shoulder_lift: {stiffness: 180.0, damping: 5.4, effort: 2.9}
  elbow_flex: {stiffness: 100.0, damping: 3.0, effort: 2.9}
  wrist_flex: {stiffness: 60.0, damping: 1.8, effort: 2.9}
  wrist_roll: {stiffness: 60.0, damping: 1.8, effort: 2.9}
touching:
  - [base_link, shoulder_link]
timeouts:
  joint_states: 0.1
  object_pose: 1.0             # a held object may stay hidden for longer
  transforms: 1.0
  obstacles: null
  estop: null
table_height: 0.0
