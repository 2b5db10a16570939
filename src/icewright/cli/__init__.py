"""The `icewright` command: arguments, progress and rendering."""
