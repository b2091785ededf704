// The editor's forms. What is typed in a field is held in the draft until the server has put it into the YAML.
import { draft, redraw, store } from "./editor-draft.js";
import { $, $$, actions, inTurn, refresh, toast } from "./page.js";

export const change = (wanted) => inTurn(() => redraw(wanted));
export const stepOf = (control) => control.closest("[data-step]")?.dataset.step ?? null;

const rowOf = (control) => control.closest("[data-path]");
const keyOf = (control) => ({ step: stepOf(control), path: JSON.parse(rowOf(control).dataset.path) });
const isField = (target) => target.matches("[data-field], [data-field] *, [data-reading]");

function textOf(control) {
  if (control.matches("select, textarea")) return control.value;
  const ticked = $$(":checked", control).map((one) => one.value);
  return ticked.length ? `[${ticked.join(", ")}]` : "";
}

/** Makes a control show the text that the draft holds for it, or else the value that is in the YAML. */
function fill(control) {
  const held = draft.typed[rowOf(control).id]?.edit.text;
  for (const one of $$("input", control)) one.checked = held?.split(/[[\], ]+/).includes(one.value) ?? one.defaultChecked;
  if (!control.matches("select, textarea")) return;
  const text = held ?? control.defaultValue ?? $("[selected]", control)?.value ?? "";
  if (control.value !== text) control.value = text;
}

function finish(target) {
  const typed = draft.typed[rowOf(target).id];
  if (!typed || typed.isFinished) return;
  typed.isFinished = true;
  refresh().catch((error) => toast(`${error.message}. What you typed is kept`, "bad"));
}

function focusOn(id) {
  const row = document.getElementById(id);
  const first = row && ($("[data-field]", row) ?? $("input, .spare summary, [data-action=add]", row));
  (first?.matches("div") ? $("input", first) : first)?.focus();
}

/** Draws the form with a setting that was chosen from the list, and moves there. */
async function reveal(button, wanted) {
  const [id, list] = [button.dataset.for ?? rowOf(button).id, button.closest("details")];
  await change(wanted);
  list?.removeAttribute("open");
  focusOn(id);
}

Object.assign(actions, {
  showField(button) {
    draft.shown[button.dataset.for ?? rowOf(button).id] = button.value;
    return reveal(button);
  },

  addKey: (button) => reveal(button, { type: "addKey", ...keyOf(button) }),

  async addEntry(form) {
    const name = $("input", form).value.trim();
    await change({ type: "addKey", ...keyOf(form), name });
    form.reset();
    focusOn($$(":scope > [data-path]", rowOf(form)).find((row) => keyOf(row).path.at(-1) === name)?.id);
  },

  async removeKey(button) {
    const [{ id }, wanted, panel] = [rowOf(button), { type: "removeKey", ...keyOf(button) }, button.closest(".panel")];
    dropFields(id);
    await change(wanted);
    panel.focus();
  },

  dropTyped({ dataset }) {
    dropFields(dataset.for);
    return refresh();
  },
});

/** Gives up what was typed in a field, or in those inside it. */
export function dropFields(id) {
  for (const held of [draft.typed, draft.shown]) {
    for (const other of Object.keys(held)) if (`${other}/`.startsWith(`${id}/`)) delete held[other];
  }
}

document.addEventListener("input", ({ target }) => {
  if (!isField(target)) return;
  const row = rowOf(target);
  const reading = $("[data-reading]", row)?.value;
  draft.shown[row.id] = target.matches("[data-reading]") ? reading : (draft.shown[row.id] ?? ""); // it stays when emptied
  draft.typed[row.id] = { edit: { type: "set", ...keyOf(row), text: textOf($("[data-field]", row)), reading } };
  store();
});

for (const type of ["change", "focusout"]) document.addEventListener(type, ({ target }) => isField(target) && finish(target));

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("[data-one-line]")) return;
  event.preventDefault();
  finish(event.target);
});

document.addEventListener("drawn", () => $$("[data-field]").forEach(fill));
