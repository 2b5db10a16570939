"""One module or package per operation, each with its settings, plan and result."""
