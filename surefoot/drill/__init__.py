"""Failure drills: a flow on the real engine, with the outside world replaced by a fixtures file."""
