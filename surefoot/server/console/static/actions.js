// The actions of the simpler pages.
import { forgetAll } from "./drafts.js";
import { $, actions, ask, call, open, path, refresh, refreshIfPossible, toast } from "./page.js";
import { startRun } from "./run-form.js";

export { runRequest } from "./run-form.js";

async function finish(form, message) {
  form.closest("dialog").close();
  form.reset();
  await refresh();
  toast(message);
}

async function showCredentials(name, token) {
  const { link } = await call("POST", path("api", "users", name, "link"));
  const fields = $("#credentials form").elements;
  fields.link.value = link;
  fields.token.value = token ?? "";
  fields.token.closest("label").hidden = !token;
  $("#credentials").showModal();
  fields.link.select();
}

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

  open({ dataset }) {
    const dialog = document.getElementById(dataset.open);
    open(dialog);
    if (dataset.name) {
      $("[name=name]", dialog).value = dataset.name;
      $("textarea", dialog).focus();
    }
  },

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

  async addConnections(form) {
    await call("POST", "/api/connections", form.elements.text.value);
    await finish(form, "The connection is saved");
  },

  async authorize({ dataset }) {
    const { url } = await call("POST", path("api", "connections", dataset.name, "authorize"), { flow: dataset.flow || null });
    location.assign(url);
  },

  async setSecret(form) {
    const { name, value } = Object.fromEntries(new FormData(form));
    // As on the command line, a trailing line break is not part of the secret.
    await call("PUT", path("api", "secrets", name.trim()), { value: value.replace(/\n$/, "") });
    await finish(form, `${name} is saved`);
  },

  async addUser(form) {
    const { name, role, grant } = Object.fromEntries(new FormData(form));
    const user = await call("POST", "/api/users", { name: name.trim(), role, canEditRetryData: Boolean(grant) });
    await finish(form, `${user.name} is added`);
    await showCredentials(user.name, user.token);
  },

  makeLink: (button) => showCredentials(button.dataset.name),
});
