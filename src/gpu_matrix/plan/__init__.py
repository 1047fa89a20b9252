"""Chooses the cells. Pure functions of the configuration and the host."""
