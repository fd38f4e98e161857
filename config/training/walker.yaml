# For: zs-robot pretrain --env zs_robot/Walker-v0 --method fb-ppo --recipe THIS_FILE
architecture:
  features:                               # of achieved_goal
    0: {range: [0, 1.6], neutral: 1.3}    # the torso's height, in m
    1: {range: [-1, 1], neutral: 1}       # its uprightness
    2: {range: [-2, 6]}                   # the body's speed, in m/s
    3: {range: [-12, 12]}                 # its angular momentum, in kg m²/s
coarse_timestep: 0.01                     # s, for speed, in place of 2.5 ms
coarse_share: 0.9                         # the share of the run that uses it
