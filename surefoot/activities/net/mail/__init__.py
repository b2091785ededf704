"""Email: what a message holds, how it is written, and sending it over SMTP."""
