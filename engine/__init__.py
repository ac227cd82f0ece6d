"""Decides and remembers. Knows nothing of Slack, mail, the web or the terminal."""
