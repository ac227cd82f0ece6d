"""Talks to people and clocks: the terminal, the scheduler, Slack, mail and the web."""
