"""Controls: pure functions of stored facts and a time."""
