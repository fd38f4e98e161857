# Unitree Go2. docs/legged.md explains each key.
kind: mujoco
name: go2
mjcf: ../../sim/go2.xml
rate: 50
servo: {kp: 25, kd: 0.5}
safety:
  damping: 3             # the servos' kd while they only damp
  state_timeout: 0.1     # s: an older state damps the robot
  cmd_vel_timeout: 0.5   # s of silence, after which it stands
  travel_time: 30        # s for which a reward may make it travel
  stand_up_time: 2       # s
  lie_down_time: 2       # s
  fall_tilt: 1.05        # rad from upright

# home is standing and rest is lying, in rad. The limits are in N·m and rad/s.
joints:
  FL_hip_joint: {home: 0, rest: 0, torque: 23.7, speed: 30.1}
  FL_thigh_joint: {home: 0.8, rest: 1.36, torque: 23.7, speed: 30.1}
  FL_calf_joint: {home: -1.5, rest: -2.65, torque: 35.55, speed: 20.06}
  FR_hip_joint: {home: 0, rest: 0, torque: 23.7, speed: 30.1}
  FR_thigh_joint: {home: 0.8, rest: 1.36, torque: 23.7, speed: 30.1}
  FR_calf_joint: {home: -1.5, rest: -2.65, torque: 35.55, speed: 20.06}
  RL_hip_joint: {home: 0, rest: 0, torque: 23.7, speed: 30.1}
  RL_thigh_joint: {home: 0.8, rest: 1.36, torque: 23.7, speed: 30.1}
  RL_calf_joint: {home: -1.5, rest: -2.65, torque: 35.55, speed: 20.06}
  RR_hip_joint: {home: 0, rest: 0, torque: 23.7, speed: 30.1}
  RR_thigh_joint: {home: 0.8, rest: 1.36, torque: 23.7, speed: 30.1}
  RR_calf_joint: {home: -1.5, rest: -2.65, torque: 35.55, speed: 20.06}

feet: [FL, FR, RL, RR]

features:
  vx: {range: [-1.5, 3.4], neutral: 0}
  vy: {range: [-1, 1], neutral: 0}
  wz: {range: [-2.5, 2.5], neutral: 0}
  height: {range: [0.17, 0.38], neutral: 0.3}
  pitch: {range: [-0.45, 0.45], neutral: 0}
  roll: {range: [-0.45, 0.45], neutral: 0}
  FL_height: {range: [0, 0.25]}
  FR_height: {range: [0, 0.25]}
  RL_height: {range: [0, 0.25]}
  RR_height: {range: [0, 0.25]}
