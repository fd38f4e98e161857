"""`assisted` mode: a look-ahead around the policy, a final servo, and detours out of dead ends."""
