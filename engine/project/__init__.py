"""From YAML to typed definitions."""
