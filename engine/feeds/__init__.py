"""Watches folders for deliveries, and turns them into batches and runs."""
