"""Adding and managing rules from Slack: `/gatepost rule` and `/gatepost rules`."""
