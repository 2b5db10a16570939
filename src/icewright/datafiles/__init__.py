"""Data and delete files to and from Arrow, by field id."""
