"""The live rows of a snapshot."""
