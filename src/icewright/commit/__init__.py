"""Publishing a `Change`. No operation writes a manifest or swaps a pointer by itself."""
