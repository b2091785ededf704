"""The databases that flows use: `pools` runs queries, and each kind of database has a `Driver`."""
