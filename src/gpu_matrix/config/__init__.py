"""matrix.yaml and profiles, read into typed values."""
