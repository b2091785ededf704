"""Random flows of `set` steps, and a plain model of how each step should end."""

from dataclasses import dataclass

ENDINGS = ("succeeds", "succeeds", "skip", "continue", "disabled")
READS = {
    "output": "{{ steps.%s.output }}",
    "guarded": "{{ steps.%s.output.x | default(0) }}",
    "status": "{{ steps.%s.status }}",
}


@dataclass
class Sketch:
    ending: str
    needs: list | None
    reads: dict

    @property
    def depends_on(self):
        return {*(self.needs or ()), *(other for other, how in self.reads.items() if how == "output")}


def sketch_steps(random, count):
    sketches = {}
    for number in range(count):
        earlier = list(sketches)
        needs, read = (random.sample(earlier, random.randint(0, min(2, number))) for _ in range(2))
        reads = {other: random.choice(list(READS)) for other in read}
        sketches[f"s{number}"] = Sketch(random.choice(ENDINGS), random.choice([None, needs]), reads)
    return sketches


def flow_of(sketches):
    steps = {}
    for name, sketch in sketches.items():
        step = steps[name] = {"type": "set", "value": [READS[how] % other for other, how in sketch.reads.items()]}
        if sketch.needs is not None:
            step["needs"] = sketch.needs
        if sketch.ending == "disabled":
            step["disabled"] = True
        elif sketch.ending != "succeeds":
            step["on_error"] = sketch.ending
            step["value"].append("{{ input.missing }}")
    return {"name": "random", "steps": steps}


def expected_statuses(sketches):
    statuses = {}
    for name, sketch in sketches.items():
        own = {"succeeds": "succeeded", "continue": "failed"}.get(sketch.ending, "skipped")
        statuses[name] = "skipped" if any(statuses[other] == "skipped" for other in sketch.depends_on) else own
    return statuses
