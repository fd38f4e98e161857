"""The PsiPhi learner, for environments and robots."""
