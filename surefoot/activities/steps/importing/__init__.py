"""The `import` step."""

from surefoot.activities.steps.importing.operation import ImportOperation

__all__ = ["ImportOperation"]
