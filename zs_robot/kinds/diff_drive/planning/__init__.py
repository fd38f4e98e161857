"""A base's `assisted` mode: sampling MPC around the policy, a grid planner, and servos."""
