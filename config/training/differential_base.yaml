# How `zs-robot pretrain` trains a mobile base. arm.yaml explains the settings.
architecture:
  dimension: 112
  hidden: [128, 128, 128]
  step_hidden: [32]
  period: 0.25
  discount: 0.98

max_transitions: 50000
references: 2048
dictionary_size: 176

batch_size: 128
rollout_length: 8
horizon: 12
action_noise: 0.2
keep_out_share: 0.7
near_share: 0.5    # of the rollouts, which start beside the peak
learning_rate: 1.5e-3
backward_learning_rate: 1.0e-5
target_rate: 0.05
orthonormality_weight: 10000
value_weight: 100
value_clip: 0.3    # a Bellman error counts linearly beyond this, since keep-outs make large ones
effort_weight: 0.005
