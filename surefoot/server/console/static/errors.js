// The error queue: editing retry data, and retrying or resolving one error or many.
import "./actions.js";
import { $, $$, actions, ask, call, element, open, path, refresh, source, toast } from "./page.js";

const AT_ONCE = 200;
const VERBS = {
  retry: { title: "Retry", meaning: "Each is sent again, with its edits and the flow as it is now." },
  resolve: { title: "Resolve", meaning: "They are closed, and nothing is sent." },
};
let batch;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const picked = () => $$("[name=picked]:checked").map((box) => box.value);
const isChanged = (control) => control.value !== control.defaultValue.replace(/\r\n?/g, "\n");
const hasEdits = () => $$("#retry-data :is(input, textarea)").some(isChanged);
// The server words some reasons for the command line: the cause, and then the flag to add.
const inPlainWords = (reason) => (reason.includes("--") ? `${reason.split(". ")[0]}. Open the error, and decide there` : reason);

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

async function saveEdits() {
  if (!hasEdits()) return false;
  const json = $("#data-json")?.value ?? `{${$$("#retry-data [data-key]").map(fieldAsJson).join(", ")}}`;
  await call("PUT", path("api", "errors", $(".panel").dataset.error, "data"), json);
  await refresh();
  $("#retry-data")?.reset();
  return true;
}

function showSelection() {
  if (!$("#bulk")) return;
  const [number, total] = [picked().length, Number($("#bulk").dataset.total)];
  $("#picked").textContent = number ? `${number} selected` : counted(total, "open error");
  for (const label of $$("#bulk button span")) label.textContent = number ? "selected" : `all ${total.toLocaleString("en")}`;
  $("#pick-page").checked = number === $$("[name=picked]").length;
  $("#pick-page").indeterminate = number > 0 && !$("#pick-page").checked;
}

async function matching(more) {
  const query = new URLSearchParams({ ...JSON.parse($("#bulk").dataset.filter), ...more });
  return (await call("GET", `/api/errors/ids?${query}`)).items;
}

/** Sends the user's decision only with errors of unknown outcome, since it would change the others' records too. */
function* requests({ verb, ids, unknown }, arrived) {
  const answer = verb === "retry" ? { resend: arrived === "no" } : arrived ? { delivered: arrived === "yes" } : {};
  for (const [some, options] of [[ids.filter((id) => !unknown.has(id)), {}], [ids.filter((id) => unknown.has(id)), answer]]) {
    for (let start = 0; start < some.length; start += AT_ONCE) yield { ids: some.slice(start, start + AT_ONCE), ...options };
  }
}

function showProgress(totals, reasons) {
  const figures = Object.entries(totals).filter(([, number]) => number);
  const summary = figures.map(([name, number]) => `${number.toLocaleString("en")} ${name === "refused" ? "left open" : name}`);
  const notes = [...reasons].slice(0, 5).map(([reason, number]) => element("p", `${number} × ${reason}`, "muted"));
  $("#batch-result").replaceChildren(element("strong", summary.join(", ")), ...notes);
}

Object.assign(actions, {
  async saveData() {
    toast((await saveEdits()) ? "Saved. Nothing is sent until it is retried" : "There are no changes to save");
  },

  async decide({ dataset }) {
    const id = $(".panel").dataset.error;
    if (dataset.verb === "retry") await saveEdits();
    const decision = JSON.parse(dataset.with ?? "{}");
    const remoteId = (decision.delivered && $("#remote-id")?.value.trim()) || undefined;
    const counts = await call("POST", `/api/errors/${dataset.verb}`, { ids: [id], ...decision, remoteId });
    await refresh();
    if (counts.reasons[id]) toast(inPlainWords(counts.reasons[id]), "bad");
    else if (counts.failed) toast("It failed again. The panel shows why", "bad");
    else toast(counts.resolved ? "Resolved" : "It went through, and is resolved");
  },

  async bulk({ dataset: { verb } }) {
    const ids = picked().length ? picked() : await matching({});
    const inDoubt = new Set(await matching({ outcome: "unknown" }));
    batch = { verb, ids, unknown: new Set(ids.filter((id) => inDoubt.has(id))) };
    $("#batch-title").textContent = `${VERBS[verb].title} ${counted(ids.length, "error")}`;
    $("#batch-meaning").textContent = VERBS[verb].meaning;
    $("#batch-unknown").hidden = !batch.unknown.size;
    $("#batch-unknown legend").textContent = `The outcome of ${counted(batch.unknown.size, "record")} is unknown. Did ${batch.unknown.size > 1 ? "they" : "it"} arrive?`;
    $("#batch-arrived").hidden = verb === "retry";
    $("#batch-result").replaceChildren();
    $("#batch-close").textContent = "Cancel";
    Object.assign($("#batch progress"), { hidden: true, max: ids.length, value: 0 });
    Object.assign($("#batch-start"), { hidden: false, textContent: VERBS[verb].title });
    open($("#batch"));
  },

  async runBatch(form) {
    const [own, totals, reasons, progress] = [batch, {}, new Map(), $("progress", form)];
    $("#batch-start").hidden = $("#batch-unknown").hidden = true;
    $("#batch-close").textContent = "Stop";
    $("#batch-close").focus();
    progress.hidden = false;
    try {
      for (const request of requests(own, form.elements.arrived.value)) {
        const { reasons: why, ...counts } = await call("POST", `/api/errors/${own.verb}`, request);
        if (!$("#batch").open || batch !== own) break;
        for (const [name, number] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + number;
        for (const reason of Object.values(why).map(inPlainWords)) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
        progress.value += request.ids.length;
        showProgress(totals, reasons);
      }
    } finally {
      if (batch === own) $("#batch-close").textContent = "Close";
      for (const box of $$("[name=picked]")) box.checked = false;
      await refresh();
    }
  },
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-page") for (const box of $$("[name=picked]")) box.checked = target.checked;
  showSelection();
});
addEventListener("beforeunload", (event) => hasEdits() && event.preventDefault());
source.mayLeave = () => !hasEdits() || ask("Discard your changes?", "The retry data has not been saved.", "Discard");
document.addEventListener("drawn", showSelection);
showSelection();
