"""What people see of a run's rows: changes, failures, accepted rows and quarantined ones."""
