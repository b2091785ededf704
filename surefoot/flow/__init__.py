"""The flow language: models, loading, expressions, the graph and retry rules. No I/O past reading a flow file."""
