"""Calls a plugin's function as a step, with its connection and its files."""

from surefoot.activities.steps.plugins.call import PluginCall

__all__ = ["PluginCall"]
