"""The database: what people look at, the data that steps pass on, and the ledger of writes.

Each module is the repository of one subject. Its functions take a connection, so that a caller can make one
transaction of several. Every write can be repeated without harm.
"""
