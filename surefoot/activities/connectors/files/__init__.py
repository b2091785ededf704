"""The `download`, `upload`, `list_files` and `move` steps."""
