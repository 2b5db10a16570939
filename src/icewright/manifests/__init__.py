"""The files of a snapshot, read from and written to its manifests."""
