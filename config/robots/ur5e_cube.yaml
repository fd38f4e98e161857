# A Universal Robots UR5e with a parallel gripper, and a cube. Units: metres, radians, seconds.
name: ur5e_cube
kind: tabletop
mjcf: ../../sim/ur5e.xml   # relative to this file; holds the geometry and the joint ranges
base_frame: base_link
tool_frame: fingertips     # its z axis points the way that the fingers do

gripper:
  mjcf: ../../sim/parallel_gripper.xml
  mount: tool0
  joint: finger_joint
  closed: 0.0
  open: 0.0425                 # for each finger
  fingers: [left_finger, right_finger]
  finger_size: [0.02, 0.01, 0.07]   # width, thickness, and free length under the palm
  speed: 0.15                  # of the opening
  squeeze: 0.01                # of the commanded opening under the measured one: it limits the grip
  force: 20.0                  # newtons at full squeeze, in simulation

# The tracker gives the pose of its centre. Another size needs no retraining.
object:
  shape: box                   # or cylinder
  size: [0.04, 0.04, 0.04]
  mass: 0.06                   # kilograms, in simulation
  friction: 0.5                # on the table, in simulation

# Where the object's centre stays, and how high it may be lifted.
area: {lower: [0.25, -0.25], upper: [0.75, 0.25], lift: 0.25}

# The tool's limits while it works on the object.
handling:
  tool_speed: 0.2
  turn_speed: 1.5
  contact_speed: 0.1           # at which a finger meets or pushes the object
  press: 0.0003                # of the target below a tool that the object stops

# The keys of an arm, which ur5e.yaml explains. At home the tool points down over the area.
joints:
  - shoulder_pan_joint
  - shoulder_lift_joint
  - elbow_joint
  - wrist_1_joint
  - wrist_2_joint
  - wrist_3_joint
home: [-0.27, -1.53, 1.99, -2.0308, -1.5708, -0.27]
workspace:
  centre: [0.0, 0.0, 0.1625]
  min_radius: 0.25
  max_radius: 0.9
  min_height: 0.03
  min_axis_distance: 0.034
  box: null
limits:
  joint_speed: 2.0
  joint_acceleration: 16.0
  joint_jerk: 800.0
  tool_speed: 1.0
  clearance: 0.01
  max_lead: 0.25
timeouts:
  joint_states: 0.1
  object_pose: 1.0             # a held object may stay hidden for longer
  transforms: 1.0
  obstacles: null
  estop: null
table_height: 0.0
calibration: null
