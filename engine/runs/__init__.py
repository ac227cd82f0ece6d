"""Runs: the state machine, decisions and permissions."""
