"""Applies an export's update to a record that may have changed since it was sent."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import Template, compile_template
from surefoot.flow.fields import expressions_in
from surefoot.flow.record_edits import value_at
from surefoot.flow.steps import ExportStep
from surefoot.flow.values import Json

Fields = dict[str, Json]


@dataclass(frozen=True)
class RecordUpdater:
    step: ExportStep
    is_wanted: Callable[[Fields], bool]  # whether a record matches the step's `search`
    names: Mapping[str, Json]  # the names, other than the record, that the step's expressions read

    def apply(self, update: Fields, *, sent: Fields, current: Fields, imported: Collection[str]) -> tuple[Fields, bool]:
        """Returns the updated record, and whether it must be sent again.

        Only the `imported` fields count as changes. What an export wrote, such as another step's status, does not.
        """
        changed = {name for name in imported if _differ(sent, current, [name])}
        newer = {name: value for name, value in sent.items() if name not in changed}
        newer |= {name: current[name] for name in changed if name in current}
        harmless = {name: value for name, value in update.items() if name not in changed}
        if changed and self.is_wanted(current) and self._sends_differently(sent, newer):
            for name, value in harmless.items():
                current = trial if self.is_wanted(trial := current | {name: value}) else current
            return current, True
        # A newer value is kept, unless keeping it would send the same data twice.
        is_needed = changed and self.is_wanted(current | harmless) and not self.is_wanted(current | update)
        return current | (update if is_needed else harmless), False

    def _sends_differently(self, before: Fields, after: Fields) -> bool:
        if self.step.hook:  # a hook may read any field
            return True
        if columns := self.step.upload and self.step.upload.items == "{{ records }}" and self.step.upload.columns:
            before, after = ({name: one[name] for name in columns if name in one} for one in (before, after))
        return any(_gives_differently(template, self.names, before, after) for template in self._templates)

    @functools.cached_property
    def _templates(self) -> list[Template]:
        parts = (
            part for call in self.step.calls().values() if call is not self.step.delete for part in call.expressions()
        )
        sent = (part.value for part in parts if part.is_sent and part.path[0] != "verify")
        return [compile_template(text) for value in sent for _, text in expressions_in(value)]


def _gives_differently(template: Template, names: Mapping[str, Json], before: Fields, after: Fields) -> bool:
    paths = [_fields_read(read.path) for read in template.reads if read.path[0] in ("record", "records")]
    if not any(_differ(before, after, path) for path in paths):
        return False
    try:  # a template may read the whole record but send only a part, as `relabel` does
        then, now = (template.evaluate({**names, "record": one, "records": [one]}) for one in (before, after))
    except StepError:  # it reads something that is not available here, such as a lookup
        return True
    return values.dump(then, sort_keys=True) != values.dump(now, sort_keys=True)


def _fields_read(path: tuple[str | int | None, ...]) -> list[str]:
    """Returns the field names in the path, up to the first index or computed key."""
    names: list[str] = []
    for key in path[1:]:
        if not isinstance(key, str):
            break
        names.append(key)
    return names


def _differ(before: Fields, after: Fields, path: list[str]) -> bool:
    return values.dump(value_at(before, path), sort_keys=True) != values.dump(value_at(after, path), sort_keys=True)
