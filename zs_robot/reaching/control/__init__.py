"""Policies and progress monitoring for a robot that reaches a point."""
