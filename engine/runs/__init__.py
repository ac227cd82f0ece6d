"""Starts runs, executes their steps, and takes people's decisions on them."""
