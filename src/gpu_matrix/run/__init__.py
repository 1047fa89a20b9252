"""Runs cells, and writes what happened to the journal."""
