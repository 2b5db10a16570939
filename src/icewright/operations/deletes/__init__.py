"""Upkeep of delete files, which rewrites no data."""
