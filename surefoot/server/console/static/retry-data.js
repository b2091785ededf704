// The error panel's form. What is typed is kept for each error, with the version that it was typed over.
import { $, $$, actions, call, element, path, refresh, refreshIfPossible, source, toast } from "./page.js";

const PREFIX = "draft:error:";
const WHOLE = "JSON"; // the key of a field is in quotes
const stored = Object.entries(sessionStorage).filter(([key]) => key.startsWith(PREFIX));
const drafts = new Map(stored.map(([key, draft]) => [key.slice(PREFIX.length), JSON.parse(draft)]));

const shown = () => $("[data-error]")?.dataset ?? {};
const controls = () => $$("#retry-data :is(input, textarea)");
const keyOf = (control) => control.dataset.key ?? WHOLE;
const isChanged = (control) => control.value !== control.defaultValue.replace(/\r\n?/g, "\n");

/** The names of the errors with changes that are not saved, by id. */
export const unsaved = () => new Map([...drafts].map(([id, { name }]) => [id, name]));

function keep(id, draft) {
  drafts.delete(id);
  sessionStorage.removeItem(PREFIX + id);
  if (!draft || !Object.keys(draft.texts).length) return;
  drafts.set(id, draft);
  try {
    sessionStorage.setItem(PREFIX + id, JSON.stringify(draft));
  } catch {
    // It is too large for the storage, and lasts as long as the page.
  }
}

/** What was typed and has no field now: the error is closed or being retried, or is shown in the other view. */
function withoutField() {
  const keys = new Set(controls().map(keyOf));
  return Object.entries(drafts.get(shown().error)?.texts ?? {}).filter(([key]) => !keys.has(key));
}

function draw() {
  for (const row of $$("tr[id^=error-]")) row.classList.toggle("unsaved", drafts.has(row.id.slice("error-".length)));
  if (!$("#unsaved")) return;
  const draft = drafts.get(shown().error);
  for (const control of controls()) {
    const text = draft?.texts[keyOf(control)] ?? control.defaultValue;
    if (control.value !== text) control.value = text;
  }
  $("#unsaved").hidden = !draft;
  $("#unsaved div").replaceChildren(...withoutField().map(([key, text]) => element("pre", key === WHOLE ? text : `${key}: ${text}`)));
}

/** A field keeps its type, and one that was not touched keeps its exact text. */
function fieldAsJson(control) {
  const { key, json } = control.dataset;
  if (!isChanged(control)) return `${key}: ${json}`;
  if (!json.startsWith('"')) {
    try {
      JSON.parse(control.value);
      return `${key}: ${control.value}`;
    } catch {
      if (json !== "null") throw new Error(`${JSON.parse(key)} is not text, and this is not JSON. To make it text, put it in "quotes"`);
    }
  }
  return `${key}: ${JSON.stringify(control.value)}`;
}

/** Saves what was typed, if anything. Returns the version that the next action is based on. */
export async function saveEdits() {
  const { error: id, version } = shown();
  const draft = drafts.get(id);
  if (!draft || !$("#retry-data")) return version;
  if (withoutField().length) throw new Error("Some of your changes have no field in this view. Go back to the other, or discard them");
  const json = $("#data-json")?.value ?? `{${controls().map(fieldAsJson).join(", ")}}`;
  try {
    const saved = await call("PUT", `${path("api", "errors", id, "data")}?version=${draft.version}`, json);
    const later = Object.entries(drafts.get(id)?.texts ?? {}).filter(([key, text]) => draft.texts[key] !== text);
    keep(id, { ...draft, version: saved.version, texts: Object.fromEntries(later) });
    await refreshIfPossible();
    return saved.version;
  } catch (error) {
    if (error.status !== 409) throw error;
    await refresh();
    if (shown().error !== id || shown().version === draft.version) throw error;
    keep(id, { ...(drafts.get(id) ?? draft), version: shown().version });
    if (!$("#retry-data")) toast(error.message, "bad");
    throw new Error(`${error.message}. What you typed is kept. Check it against what is shown now, and try again`);
  }
}

Object.assign(actions, {
  async saveData() {
    const hasEdits = drafts.has(shown().error);
    await saveEdits();
    toast(hasEdits ? "Saved. Nothing is sent until it is retried" : "There are no changes to save");
  },

  discardEdits() {
    keep(shown().error);
    draw();
  },
});

document.addEventListener("input", ({ target }) => {
  if (!target.closest("#retry-data")) return;
  const { error: id, version, name } = shown();
  const draft = drafts.get(id) ?? { version, name, texts: {} };
  const texts = { ...draft.texts, [keyOf(target)]: target.value };
  if (!isChanged(target)) delete texts[keyOf(target)];
  keep(id, { ...draft, texts });
  draw();
});
addEventListener("beforeunload", (event) => source.hasDraft() && event.preventDefault());
source.hasDraft = () => drafts.has(shown().error);
document.addEventListener("drawn", draw);
draw();
