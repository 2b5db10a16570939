"""Parquet below the level of rows: footers, pages, and files assembled from runs of pages."""
