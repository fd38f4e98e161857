# How a robot of the kind `tabletop` learns. Copy this file, and pass it as --recipe.
architecture:
  hidden: [256, 256, 128]    # of the actor and of F
  discount: 0.97             # γ, for each period
  period: 0.16               # seconds between decisions
robots: 96                   # floating grippers that are simulated at once, in each process
episode_length: 56           # periods
replay_episodes: 16000
gradient_steps: 200          # after each round of episodes
batch_size: 384
learning_rate: 0.0012        # it falls to zero as time runs out
target_rate: 0.04            # at which the target copy of F follows F
effort_weight: 0.006         # keeps the actor's outputs from saturating
action_noise: [0.6, 0.3]     # the greatest spread of exploration, at the start and at the end
contact_share: [0.4, 0.08]   # of the time spent heading for the object, likewise
