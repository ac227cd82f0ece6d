"""Draws messages, buttons and Home as Block Kit. Nothing here talks to Slack."""
