// A run's page and the run history: resuming one run or many, and undoing one.
import "./graph.js";
import { $, $$, actions, ask, call, path, refreshIfPossible, toast } from "./page.js";

const picked = () => $$("[name=picked]:checked").map((box) => box.value);

function settlement(form) {
  const answered = $$("[data-doubt]:checked", form).filter((radio) => radio.value);
  return { settle: Object.fromEntries(answered.map((radio) => [radio.dataset.doubt, radio.value])) };
}

function showSelection() {
  const label = $("#resume-all span");
  if (label) label.textContent = picked().length ? `${picked().length} selected` : $("#resume-all").dataset.all;
}

Object.assign(actions, {
  async resume(form) {
    const { runId } = await call("POST", path("api", "runs", form.dataset.run, "resume"), settlement(form));
    form.closest("dialog").close();
    location.assign(path("runs", runId));
  },

  async undoRun(form) {
    await call("POST", path("api", "runs", form.dataset.run, "undo"), settlement(form));
    form.closest("dialog").close();
    await refreshIfPossible();
  },

  async resumeAll(button) {
    const request = picked().length ? { ids: picked() } : JSON.parse(button.dataset.matching);
    const explanation = "Each goes on from where it failed, with the flow as it is now, and repeats the steps that were undone. A run with a write of unknown outcome is left for you to open.";
    if (!(await ask(`${button.textContent.trim()}?`, explanation, "Resume"))) return;
    await call("POST", "/api/runs/resume", request);
    for (const box of $$("[name=picked]")) box.checked = false;
    await refreshIfPossible();
    toast("The runs are being resumed. You can leave this page");
  },
});

document.addEventListener("change", showSelection);
document.addEventListener("drawn", showSelection);
