"""Events for alert flows: who listens, raising an event with the change that causes it, and turning it into a run."""
