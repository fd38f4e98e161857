"""The tasks that users give, and their files: goals, paths, formulas and reward samples."""
