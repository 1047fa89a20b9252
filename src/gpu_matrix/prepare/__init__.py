"""Makes a suite's environment, and its command for each cell."""
