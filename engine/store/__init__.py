"""What Gatepost remembers, in SQLite."""
