"""The operations that erase files. When in doubt they erase nothing, and say why."""
