"""Looking for damage. It changes nothing."""
