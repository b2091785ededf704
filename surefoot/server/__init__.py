"""`surefoot serve`: webhooks, the REST API and the console, as shells over the client."""
