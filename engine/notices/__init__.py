"""What people are told, and the outbox that carries it."""
