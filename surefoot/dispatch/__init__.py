"""Makes Temporal agree with the database: workflows for runs, and Schedules for flows. Clients and workers both do."""
