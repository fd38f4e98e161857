# How `zs-robot pretrain` trains an arm. To change it, pass a copy as --recipe.
architecture:
  dimension: 192             # features of position in B; nine of orientation follow them
  hidden: [192, 192, 192]    # layers of W and of the actor
  step_hidden: [128, 128]    # layers of the dynamics model
  period: 0.2                # seconds between decisions in training
  discount: 0.99             # for each period

max_transitions: 1000000     # collection ends here, or when its share of the time is spent
references: 4096             # tool positions that stand for the distribution of states
dictionary_size: 448         # Gaussian RBFs that B mixes

batch_size: 192
rollout_length: 16           # steps of the dynamics model for each start and task
horizon: 5                   # steps of it through which the actor's gradient passes, before F·z
action_noise: 0.2            # added to the actions of those rollouts
slowdown: 0.5                # the largest share by which a step of the horizon is cut short
keep_out_share: 0            # of the goals to train on, which get forbidden regions
zone_share: 0.45             # of them, which get a penalised zone across the way
axis_share: 0.3              # of the poses, which ask only for the tool's z axis
learning_rate: 1.0e-3        # of W and the actor; all rates fall to zero as time runs out
backward_learning_rate: 1.0e-5
target_rate: 0.05            # at which the target copy of W follows W
orthonormality_weight: 10000
value_weight: 10             # of the Bellman error along z, beside the FB loss
effort_weight: 0.02          # breaks ties between actions in favour of keeping still
unwinding_weight: 2.0        # of turning a joint the long way round, if the short way passes a limit
