# How a robot of the kind `mujoco` learns. Copy this file, and pass it as --recipe.
architecture:
  hidden: [256, 192, 128]    # of the actor and of F
  discount: 0.96             # γ, for each control period
robots: 768                  # simulated at once, in each process
rollout_length: 20           # control periods between updates
epochs: 2                    # passes over each rollout
minibatches: 4
trace_decay: 0.88            # λ of generalised advantage estimation
learning_rate: 0.004         # at most: it adapts so that an update changes the policy by target_kl
backward_learning_rate: 0.001  # of B's joint features; 0 leaves B at its start
soap: true                   # Adam in the eigenbasis of each layer's inputs, which needs fewer steps
target_kl: 0.06
action_noise: [0.45, 0.2]    # the spread of exploration, at the start and at the end
hint_share: 0.3              # the share of the run in which the actor is shown how to raise its feet
symmetry_weight: 0.5         # of the loss that makes left and right alike, if the robot's are
estimation_weight: 0.5       # of the loss that makes the actor estimate the features
style_weight: 0.8            # of the cost of effort, slip, jerky targets and poor steps
style_ramp: 0.1              # the share of the run over which that cost is eased in
coarse_timestep: 0.01        # s, for speed, in place of the MJCF's
coarse_share: 0.85           # the share of the run that uses it
