"""From a journal to findings. Pure functions."""
