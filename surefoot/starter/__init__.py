"""The Python client that starts and manages runs, and the local Temporal server."""
