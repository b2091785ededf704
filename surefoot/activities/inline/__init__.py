"""The inline path: one activity takes a row of quick steps, and hands back the first that needs more."""
