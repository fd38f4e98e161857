"""Learning from demonstrations: inverse TD and PsiPhi-learning."""
