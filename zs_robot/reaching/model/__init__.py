"""B over positions, F, the actor and the dynamics model of arms and bases."""
