name: turtlebot3
kind: differential_base
mjcf: robot.xml
rate: 20.0
odom_frame: odom
base_frame: base_footprint
scan_frame: base_scan
track: 0.16
wheel_radius: 0.033
radius: 0.105
height: 0.2
window: 1.5
limits:
  speed: 0.22
  reverse_speed: 0.08
  turn_speed: 2.0
  acceleration: 0.6
  turn_acceleration: 6.0
  clearance: 0.04
  reaction_time: 0.3
  travel_time: 30.0
timeouts:
  odom: 0.25
  scan: 0.6
  transforms: 1.0
  obstacles: null
  estop: null
driver:
  command_step: 0.01
  odom_rate: 20.0
  scan_rate: 5.0
  beams: 360
  min_range: 0.12
  max_range: 3.5
