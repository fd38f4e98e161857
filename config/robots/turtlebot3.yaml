# A TurtleBot3 Burger. Units: metres, radians, seconds.
name: turtlebot3
kind: differential_base
mjcf: ../../sim/turtlebot3.xml   # relative to this file; for simulation, and for the fixed frames
odom_frame: odom
base_frame: base_footprint       # on the floor, midway between the wheels
scan_frame: base_scan
rate: 20                         # commands a second

track: 0.16                      # between the wheels
wheel_radius: 0.033
radius: 0.105                    # of a circle around base_frame that holds the robot and its load
height: 0.2
window: 1.5                      # how far around itself the model sees a task

# What the safety filter enforces.
limits:
  speed: 0.22                    # of each wheel
  reverse_speed: 0.08
  turn_speed: 2.0                # the base itself can do 2.84
  acceleration: 0.6
  turn_acceleration: 6.0
  clearance: 0.04                # between that circle and anything seen
  reaction_time: 0.3             # allowed for the link and the motors, before braking begins
  travel_time: 30.0              # for which a reward that has no resting place keeps it driving

# Silence on an input for this long stops the robot. null means never.
timeouts:
  odom: 0.25
  scan: 0.6                      # null lets it drive with no lidar
  transforms: 1.0                # of a task that follows a frame such as map
  obstacles: null
  estop: null                    # a number makes estop a heartbeat

# The stock driver, as the simulation copies it.
driver:
  command_step: 0.01             # commands are cut down to multiples of this
  odom_rate: 20
  scan_rate: 5
  beams: 360
  min_range: 0.12
  max_range: 3.5
