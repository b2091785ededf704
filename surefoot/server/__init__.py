"""`surefoot serve`: webhooks and the REST API, as shells over the client."""
