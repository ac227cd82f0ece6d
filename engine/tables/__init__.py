"""Reads, types, snapshots, queries and publishes tables."""
