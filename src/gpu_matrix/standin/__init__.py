"""The simulated driver and the decoys, and the environment that puts a process on them."""
