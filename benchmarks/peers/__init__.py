"""The peers' side of each benchmark. These scripts run in an environment of their own."""
