// The editor's draft, which is the YAML's text. The server makes each change to it, and draws the result.
import { $, $$, Unreachable, parse, send, show, source, withQuery } from "./page.js";

export const box = () => $("#source");
export const { flow } = box().dataset;
const STORAGE_KEY = `draft:${JSON.stringify(["editor", box().dataset.user, flow])}`;

export const draft = {
  text: box().value,
  over: Number(box().dataset.version), // the version that it began as, and that version's digest
  base: box().dataset.digest || null,
  typed: {}, // by field: text that is not in the draft, because it is still being typed, was refused or could not be sent
  shown: {},
};
export const earlier = []; // the text before each change that can be undone
let saved = draft.text;

export const isUnsaved = () => draft.text !== saved || Object.keys(draft.typed).length > 0;

export function store() {
  sessionStorage.removeItem(STORAGE_KEY);
  try {
    if (isUnsaved()) sessionStorage.setItem(STORAGE_KEY, JSON.stringify(draft));
  } catch {
    // It is too large for the storage. The browser still asks before the page is left.
  }
}

/** Takes up the draft that this tab had before a reload, and returns whether there was one. */
export function recover() {
  const stored = sessionStorage.getItem(STORAGE_KEY);
  Object.assign(draft, JSON.parse(stored));
  finishTyping();
  return Boolean(stored);
}

export function finishTyping() {
  for (const typed of Object.values(draft.typed)) typed.isFinished = true;
}

export function markSaved(text, version, digest = null) {
  [saved, draft.over, draft.base] = [text, version, digest];
  store();
}

export function abandon() {
  [saved, draft.typed] = [draft.text, {}];
  store();
}

/** Sends the draft with its finished fields and any `change`, takes the result as the draft, and returns its page. */
async function load(change) {
  const { text, over, base, shown } = draft;
  const sent = Object.entries(draft.typed).filter(([, typed]) => typed.isFinished);
  const typed = sent.map(([, { edit }]) => edit);
  const html = await send("POST", `/drafts${withQuery({ flow }).search}`, { text, over, base, shown, typed, change });
  const page = parse(html);
  const served = $("#source", page);
  if (!served) throw new Unreachable("Surefoot cannot be reached. Try again");
  if (draft.text !== text) return load(change); // the YAML was typed in meanwhile
  if (served.value !== text) earlier.push(text);
  draft.text = served.value;
  const refused = $$("[data-refused]", page).map(({ dataset }) => dataset.refused);
  for (const [id, one] of sent) if (draft.typed[id] === one && !refused.includes(id)) delete draft.typed[id];
  if (served.dataset.state === "same") markSaved(draft.text, Number(served.dataset.version), served.dataset.digest);
  store();
  return html;
}

/** Call it in turn. */
export const redraw = async (change) => show(await load(change));

Object.assign(source, { load, hasDraft: isUnsaved });
addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
