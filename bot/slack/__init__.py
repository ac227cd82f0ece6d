"""Gatepost in Slack: notices out; clicks, forms and commands in."""
