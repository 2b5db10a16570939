"""Continuous upkeep: the scheduler, its history, metrics and dashboard."""
