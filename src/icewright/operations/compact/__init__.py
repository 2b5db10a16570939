"""Compaction: many small or delete-ridden data files become few clean ones."""
