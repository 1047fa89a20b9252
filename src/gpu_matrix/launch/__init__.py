"""Starts one command, and observes it."""
