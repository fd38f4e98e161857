"""What is learned from other agents: shared cumulants Φ, and each one's Ψ and w."""
