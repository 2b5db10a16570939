"""Iceberg as values and pure rules. Nothing here does I/O."""
