# An SO-101 follower arm on a table, less its gripper's joint. Units: metres, radians, seconds.
name: so101
kind: arm
mjcf: ../../sim/so101.xml   # relative to this file; holds the geometry and the joint ranges
base_frame: base_link
tool_frame: gripper_frame_link
rate: 50.0

# In the order of the position controller's command array. `joint_names` maps a driver's to these.
joints:
  - shoulder_pan
  - shoulder_lift
  - elbow_flex
  - wrist_flex
  - wrist_roll

# Where the simulation starts.
home: [0.0, -0.5, 0.4, 0.9, 0.0]

# Tool positions that tasks may ask for.
workspace:
  centre: [0.054, 0.0, 0.123]
  min_radius: 0.11
  max_radius: 0.43
  min_height: 0.015
  box: null                    # {lower: [x, y, z], upper: [x, y, z]}; the tool never leaves it

# What the safety filter enforces.
limits:
  joint_speed: 1.5
  joint_acceleration: 8.0
  joint_jerk: 400.0
  tool_speed: 0.5
  clearance: 0.005             # to the table, and between links
  max_lead: 0.25               # of a target over the measured joint

# The position servos of the simulation, which are estimates. Each trails its target by 30 ms.
servos:
  shoulder_pan: {stiffness: 180.0, damping: 5.4, effort: 2.9}
  shoulder_lift: {stiffness: 180.0, damping: 5.4, effort: 2.9}
  elbow_flex: {stiffness: 100.0, damping: 3.0, effort: 2.9}
  wrist_flex: {stiffness: 60.0, damping: 1.8, effort: 2.9}
  wrist_roll: {stiffness: 60.0, damping: 1.8, effort: 2.9}

# Links that always touch, or are close and cannot meet. Nothing keeps these apart.
touching:
  - [base_link, shoulder_link]

# Silence on an input for this long stops the robot. null means never.
timeouts:
  joint_states: 0.1
  transforms: 1.0              # of a task that follows a frame such as map
  obstacles: null
  estop: null                  # a number makes estop a heartbeat

# Your cell. These need no retraining: see docs/hardware.md.
table_height: 0.0
tool:
  offset: [0.0, 0.0, 0.0]      # of the point that tasks refer to, in tool_frame
  shapes: []
