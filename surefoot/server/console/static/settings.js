// The actions of the pages for connections, secrets and users.
import "./actions.js";
import { $, actions, ask, call, open, path, prose, refreshIfPossible, toast } from "./page.js";

const HEADINGS = { ok: "works", warning: "may work", failed: "does not work" };
const TONES = { ok: "good", warning: "warn", failed: "bad" };

async function finish(form, message) {
  form.closest("dialog").close();
  form.reset();
  await refreshIfPossible();
  toast(message);
}

function answerTo(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

async function editConnection(name) {
  const { text, version } = await call("GET", path("api", "connections", name, "source"));
  const form = $("#edit form");
  Object.assign(form.dataset, { name, version, draft: `connection ${name} ${version}` });
  $("h2", form).textContent = `Edit ${name}`;
  form.elements.text.defaultValue = text;
  open($("#edit"));
}

function showCredentials(name, { link = "", token = "" }) {
  const dialog = $("#credentials");
  $("p", dialog).textContent = `It is for ${name}, and is not shown again.`;
  for (const [key, value] of Object.entries({ link, token })) {
    const field = $(`[name=${key}]`, dialog);
    field.value = value;
    field.closest(".copy").hidden = !value;
  }
  $("[role=status]", dialog).textContent = "";
  dialog.showModal();
  $(".copy:not([hidden]) input", dialog).select();
}

const roleIn = ({ elements }) => ({ role: elements.chosen.value, canEditRetryData: elements.grant.checked });
const linkFor = (name) => call("POST", path("api", "users", name, "link"));

Object.assign(actions, {
  async addConnections(form) {
    const { value } = form.elements.text;
    try {
      await call("POST", "/api/connections?replace=false", value);
    } catch (error) {
      const taken = error.body?.taken;
      if (!taken) throw error;
      $("#taken h2").replaceChildren(...prose(error.message));
      $("#taken [value=edit]").textContent = `Edit ${taken[0]}`;
      const answer = await answerTo($("#taken"));
      if (answer === "edit") await editConnection(taken[0]);
      if (answer !== "replace") throw error; // which keeps what was typed
      await call("POST", "/api/connections", value);
    }
    await finish(form, "The connection is saved");
  },

  editConnection: ({ dataset }) => editConnection(dataset.name),

  async saveConnection(form) {
    const { name, version } = form.dataset;
    await call("PUT", path("api", "connections", name), { text: form.elements.text.value, over: version });
    $("#add").close();
    await finish(form, `${name} is saved`);
  },

  async testConnection({ dataset }) {
    const result = await call("POST", path("api", "connections", dataset.name, "test"), { flow: dataset.flow || null });
    $("#tested h2").textContent = `${result.name} ${HEADINGS[result.status]}`;
    $("#tested .failure").className = `failure ${TONES[result.status]}`;
    $("#tested .message").replaceChildren(...prose(result.message));
    $("#tested .hint span").replaceChildren(...prose(result.hint));
    $("#tested .hint").hidden = !result.hint || result.hint.includes("`surefoot "); // a command is of no use here
    $("#tested").showModal();
  },

  async authorize({ dataset }) {
    const { url } = await call("POST", path("api", "connections", dataset.name, "authorize"), { flow: dataset.flow || null });
    location.assign(url);
  },

  openSecret({ dataset: { name = "" } }) {
    const form = $("#set form");
    Object.assign(form.dataset, { replaces: name, draft: `secret ${name}` });
    Object.assign(form.elements.secret, { defaultValue: name, readOnly: Boolean(name) });
    $("h2", form).textContent = name ? `Replace ${name}` : "Add a secret";
    open($("#set"));
    if (name) form.elements.value.focus();
  },

  async setSecret(form) {
    const name = form.elements.secret.value.trim();
    // As on the command line, a trailing line break is not part of the secret.
    const save = (replace) => call("PUT", path("api", "secrets", name), { value: form.elements.value.value.replace(/\n$/, ""), replace });
    await save(name === form.dataset.replaces).catch(async (error) => {
      if (!error.body?.taken || !(await ask(error.message, "If you replace it, its present value is gone for good.", "Replace"))) throw error;
      await save(true);
    });
    await finish(form, `${name} is saved`);
  },

  async addUser(form) {
    const { name, token } = await call("POST", "/api/users", { name: form.elements.user.value.trim(), ...roleIn(form) });
    await finish(form, `${name} is added`);
    showCredentials(name, { token, ...(await linkFor(name).catch(() => ({}))) }); // the token must be shown in any case
  },

  openRole({ dataset }) {
    const form = $("#role form");
    Object.assign(form.dataset, { name: dataset.name, own: dataset.own });
    $("h2", form).textContent = `Change the role of ${dataset.name}`;
    open($("#role"));
    form.elements.chosen.value = dataset.role;
    form.elements.grant.checked = dataset.grant === "true";
  },

  async changeRole(form) {
    const user = await call("PATCH", path("api", "users", form.dataset.name), roleIn(form));
    if (form.dataset.own === "true" && user.role !== "admin") return location.assign("/");
    await finish(form, `${user.name} now has the role ${user.role}`);
  },

  async renewToken({ dataset: { name, own } }) {
    const others = own === "true" ? "You stay signed in only here." : "They are signed out everywhere.";
    if (!(await ask(`Renew the token of ${name}?`, `The present token and any sign-in link stop working at once. ${others}`, "Renew"))) return;
    const { token } = await call("POST", path("api", "users", name, "token"));
    showCredentials(name, { token });
    if (own === "true") await call("POST", "/session", { token });
  },

  makeLink: async ({ dataset }) => showCredentials(dataset.name, await linkFor(dataset.name)),

  async copy(button) {
    const field = $("input", button.closest(".copy"));
    field.select();
    // A page that came over plain HTTP has no `navigator.clipboard`.
    const isCopied = document.execCommand("copy");
    $("[role=status]", button.form).textContent = isCopied ? `The ${field.name} is copied.` : "It is selected. Copy it with the keyboard.";
    if (isCopied) button.focus();
  },
});

$("#credentials")?.addEventListener("close", ({ target }) => target.open || $("form", target).reset());
