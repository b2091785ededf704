"""Reads what a flow writes for a database: its URL and its statements."""
