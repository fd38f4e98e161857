# A Universal Robots UR5e on a table, with no tool on its flange. Units: metres, radians, seconds.
name: ur5e
kind: arm
mjcf: ../../sim/ur5e.xml   # relative to this file; holds the geometry and the joint ranges
base_frame: base_link
tool_frame: tool0

# In the order of the position controller's command array.
joints:
  - shoulder_pan_joint
  - shoulder_lift_joint
  - elbow_joint
  - wrist_1_joint
  - wrist_2_joint
  - wrist_3_joint

# Where the simulation starts.
home: [0.0, -1.5708, 1.5708, -1.5708, -1.5708, 0.0]

# Tool positions that tasks may ask for.
workspace:
  centre: [0.0, 0.0, 0.1625]   # the shoulder
  min_radius: 0.25
  max_radius: 0.85
  min_height: 0.05
  min_axis_distance: 0.034     # the wrist's offset keeps the tool this far from the base's axis
  box: null                    # {lower: [x, y, z], upper: [x, y, z]}; the tool never leaves it

# What the safety filter enforces.
limits:
  joint_speed: 1.5             # the arm itself can do pi
  joint_acceleration: 8.0
  joint_jerk: 400.0
  tool_speed: 1.0
  clearance: 0.01              # to the table, and between links
  max_lead: 0.25               # of a target over the measured joint

# Silence on an input for this long stops the robot. null means never.
timeouts:
  joint_states: 0.1
  transforms: 1.0              # of a task that follows a frame such as map
  obstacles: null
  estop: null                  # a number makes estop a heartbeat

# Your cell. These need no retraining: see docs/hardware.md.
table_height: 0.0
calibration: null              # the file that ur_calibration wrote for your arm
tool:
  offset: [0.0, 0.0, 0.0]      # of the point that tasks refer to, in tool_frame
  shapes: []                   # such as {shape: box, position: [0, 0, 0.07], size: [0.1, 0.06, 0.14]}
