"""Learning from other agents: inverse temporal differences (ITD) and ΨΦ-learning."""
