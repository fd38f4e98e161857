"""An arm's `assisted` mode: sampling MPC around the policy, a final servo, and replanning."""
