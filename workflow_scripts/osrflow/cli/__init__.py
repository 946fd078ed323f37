"""The `osrflow` command: a file for each of its verbs."""
