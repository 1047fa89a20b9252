"""Finds out what GPUs a host has, and how each API numbers them."""
