name: go2
kind: mujoco
mjcf: robot.xml
rate: 50.0
servo:
  kp: 25.0
  kd: 0.5
safety:
  damping: 3.0
  state_timeout: 0.1
  cmd_vel_timeout: 0.5
  travel_time: 30.0
  stand_up_time: 2.0
  lie_down_time: 2.0
  fall_tilt: 1.05
joints:
  FL_hip_joint:
    home: 0.0
    rest: 0.0
    torque: 23.7
    speed: 30.1
  FL_thigh_joint:
    home: 0.8
    rest: 1.36
    torque: 23.7
    speed: 30.1
  FL_calf_joint:
    home: -1.5
    rest: -2.65
    torque: 35.55
    speed: 20.06
  FR_hip_joint:
    home: 0.0
    rest: 0.0
    torque: 23.7
    speed: 30.1
  FR_thigh_joint:
    home: 0.8
    rest: 1.36
    torque: 23.7
    speed: 30.1
  FR_calf_joint:
    home: -1.5
    rest: -2.65
    torque: 35.55
    speed: 20.06
  RL_hip_joint:
    home: 0.0
    rest: 0.0
    torque: 23.7
    speed: 30.1
  RL_thigh_joint:
    home: 0.8
    rest: 1.36
    torque: 23.7
    speed: 30.1
  RL_calf_joint:
    home: -1.5
    rest: -2.65
    torque: 35.55
    speed: 20.06
  RR_hip_joint:
    home: 0.0
    rest: 0.0
    torque: 23.7
    speed: 30.1
  RR_thigh_joint:
    home: 0.8
    rest: 1.36
    torque: 23.7
    speed: 30.1
  RR_calf_joint:
    home: -1.5
    rest: -2.65
    torque: 35.55
    speed: 20.06
feet:
- FL
- FR
- RL
- RR
features:
  vx:
    range:
    - -1.5
    - 3.4
    neutral: 0.0
    sensor: null
    index: 0
    unit: m/s
  vy:
    range:
    - -1.0
    - 1.0
    neutral: 0.0
    sensor: null
    index: 0
    unit: m/s
  wz:
    range:
    - -2.5
    - 2.5
    neutral: 0.0
    sensor: null
    index: 0
    unit: rad/s
  height:
    range:
    - 0.17
    - 0.38
    neutral: 0.3
    sensor: null
    index: 0
    unit: m
  pitch:
    range:
    - -0.45
    - 0.45
    neutral: 0.0
    sensor: null
    index: 0
    unit: rad
  roll:
    range:
    - -0.45
    - 0.45
    neutral: 0.0
    sensor: null
    index: 0
    unit: rad
  FL_height:
    range:
    - 0.0
    - 0.25
    neutral: null
    sensor: null
    index: 0
    unit: m
  FR_height:
    range:
    - 0.0
    - 0.25
    neutral: null
    sensor: null
    index: 0
    unit: m
  RL_height:
    range:
    - 0.0
    - 0.25
    neutral: null
    sensor: null
    index: 0
    unit: m
  RR_height:
    range:
    - 0.0
    - 0.25
    neutral: null
    sensor: null
    index: 0
    unit: m
