"""Loading a table's metadata and swapping it for the next version, one module per kind of catalog."""
