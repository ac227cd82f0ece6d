"""Executes the steps of a pipeline, with a module for each kind, and judges its controls."""
