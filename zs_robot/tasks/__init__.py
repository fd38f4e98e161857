"""Goals and reward samples, and the task vectors that they become."""
