// Keeps what is typed inside an element with `data-draft="KEY"`, until it has been saved or given up.

const FIELDS = "input, textarea, select";
const PRIVATE = ".concealed, [type=password], [autocomplete=off]"; // these are never written to the browser's storage
const PREFIX = "draft:";
const drafts = new Map(Object.entries(sessionStorage).filter(([key]) => key.startsWith(PREFIX)));

const isTicked = (field) => ["checkbox", "radio"].includes(field.type);
const fieldsIn = (within) => [...within.querySelectorAll(FIELDS)].filter((field) => field.closest("[data-draft]"));
const valueOf = (field) => (isTicked(field) ? String(field.checked) : field.value);

function keyOf(field) {
  const name = "input" in field.dataset ? [field.dataset.input] : field.name || field.id; // an input may be named like a control
  return PREFIX + JSON.stringify([field.closest("[data-draft]").getAttribute("data-draft"), name, isTicked(field) && field.value]);
}

function servedValue(field) {
  if (field.tagName === "SELECT") return (field.querySelector("[selected]") ?? field.options[0])?.value ?? "";
  return isTicked(field) ? String(field.defaultChecked) : field.defaultValue;
}

function fill(field, value) {
  if (isTicked(field)) field.checked = value === "true";
  else if (field.value !== value) field.value = value;
}

function drop(key) {
  drafts.delete(key);
  sessionStorage.removeItem(key);
}

function remember(field) {
  const [key, value] = [keyOf(field), valueOf(field)];
  drop(key);
  if (value === servedValue(field)) return;
  drafts.set(key, value);
  try {
    if (!field.matches(PRIVATE)) sessionStorage.setItem(key, value);
  } catch {
    // It is too large for the storage, and lasts as long as the page.
  }
}

export const hasDrafts = () => fieldsIn(document).some((field) => drafts.has(keyOf(field)));

export function restore(within = document) {
  for (const field of fieldsIn(within).filter((one) => drafts.has(keyOf(one)))) {
    fill(field, drafts.get(keyOf(field)));
    field.closest("details")?.setAttribute("open", ""); // what would be sent must be in sight
  }
}

export function forget(within) {
  for (const field of fieldsIn(within).filter((one) => drafts.has(keyOf(one)))) {
    drop(keyOf(field));
    fill(field, servedValue(field));
  }
}

export const forgetAll = () => [...drafts.keys()].forEach(drop);

document.addEventListener("input", ({ target }) => {
  const container = target.matches(FIELDS) && target.closest("[data-draft]");
  if (!container) return;
  // A radio button that loses its tick gets no event of its own.
  (target.type === "radio" ? fieldsIn(container).filter((field) => field.name === target.name) : [target]).forEach(remember);
});
restore();
