// The actions of the simpler pages.
import { forgetAll } from "./drafts.js";
import { $, actions, ask, call, open, path, refresh, refreshIfPossible, toast } from "./page.js";
import { startRun } from "./run-form.js";

export { runRequest } from "./run-form.js";

Object.assign(actions, {
  async call(button) {
    const { call: request, body, confirm, explain, done, then } = button.dataset;
    if (confirm && !(await ask(confirm, explain, button.textContent))) return;
    await call(...request.split(" "), body);
    if (then === "/sign-in") forgetAll();
    if (then) return location.assign(then);
    await refreshIfPossible();
    toast(done);
  },

  open: ({ dataset }) => open(document.getElementById(dataset.open)),

  async run(form) {
    location.assign(path("runs", await startRun(form, form.dataset.flow)));
  },

  async decide({ dataset }) {
    try {
      await call("POST", dataset.decide, { step: dataset.step, comment: $("#comment").value });
    } finally {
      await refresh(); // if someone else was first, the page says who
    }
  },
});
