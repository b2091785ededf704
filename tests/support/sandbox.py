"""Lets a test process try each workflow in Temporal's sandbox once, where the worker of every test would do so again.

Each run of a workflow still has a sandbox of its own.
"""

from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner


def validate_workflows_once():
    validate, valid = SandboxedWorkflowRunner.prepare_workflow, []

    def prepare_workflow(runner, definition):
        if (case := (definition.cls, runner.restrictions)) not in valid:
            validate(runner, definition)
            valid.append(case)

    SandboxedWorkflowRunner.prepare_workflow = prepare_workflow
