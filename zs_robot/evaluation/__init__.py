"""Evaluation of a model in MuJoCo: the runner, statistics, reports and videos."""
