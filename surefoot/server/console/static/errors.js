// The error queue: retrying or resolving one error or many.
import "./actions.js";
import { describeJob, followJob } from "./jobs.js";
import { $, $$, actions, call, open, refreshIfPossible, toast } from "./page.js";
import { saveEdits, unsaved } from "./retry-data.js";
import { basisSeen, loadPreview, reloadPreview } from "./retry-preview.js";

const VERBS = {
  retry: { title: "Retry", meaning: "Each is sent again as its record is now, with its saved edits and the flow as it is now. That includes a record which no longer matches its step's search." },
  resolve: { title: "Resolve", meaning: "They are closed, and nothing is sent now. The next run sends each record again if it comes to it, unless you hold them." },
};
const NEXT_RUN = {
  true: "The next run will send this record again.",
  false: "The next run will not send this record as it is now.",
  null: "The next run will send this record again if it comes to it.",
};
let batch;
let closing;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const picked = () => $$("[name=picked]:checked");

function showSelection() {
  if (!$("#bulk")) return;
  const [number, total] = [picked().length, Number($("#bulk").dataset.total)];
  $("#picked").textContent = number ? `${number} selected` : counted(total, "open error");
  for (const label of $$("#bulk button span")) label.textContent = number ? "selected" : `all ${total.toLocaleString("en")}`;
  $("#pick-page").checked = number === $$("[name=picked]").length;
  $("#pick-page").indeterminate = number > 0 && !$("#pick-page").checked;
}

/** `result` is JSON text. It is sent as it was typed, since parsing it would round long numbers. */
async function act(id, version, verb, decision, result) {
  const body = JSON.stringify({ ids: [id], versions: { [id]: version }, ...decision });
  const counts = await call("POST", `/api/errors/${verb}`, result ? `${body.slice(0, -1)}, "result": ${result}}` : body);
  $("#close-error").close();
  await refreshIfPossible();
  if (counts.refused && $("#preview .preview")) reloadPreview();
  if (counts.remarks[id]) toast(counts.remarks[id], "bad");
  else if (counts.failed) toast("It failed again. The panel shows why", "bad");
  else if (counts.resolved) toast(decision.hold ? "Resolved, and held until it changes" : "Resolved");
  else toast("It went through, and is resolved");
}

/** The ticked rows as they are shown, or else all that matched when the page was drawn. */
async function chosen() {
  const { filter, seenAt, total } = $("#bulk").dataset;
  const [all, boxes] = [JSON.parse(filter), picked()];
  if (boxes.length) {
    const versions = Object.fromEntries(boxes.map((box) => [box.value, box.dataset.version]));
    const unknown = boxes.filter((box) => box.dataset.outcome === "unknown").length;
    return { request: { ids: Object.keys(versions), versions }, total: boxes.length, unknown };
  }
  const query = new URLSearchParams({ until: seenAt, outcome: "unknown", ...all });
  const unknown = query.get("outcome") === "unknown" ? (await call("GET", `/api/errors/ids?${query}`)).items.length : 0;
  return { request: { all, seenAt }, total: Number(total), unknown };
}

Object.assign(actions, {
  async decide({ dataset }) {
    const [id, decision] = [$(".panel").dataset.error, JSON.parse(dataset.with ?? "{}")];
    const remoteId = (decision.delivered && $("#remote-id")?.value.trim()) || undefined;
    const basis = basisSeen();
    await act(id, (await saveEdits()) + basis, dataset.verb, { ...decision, remoteId });
  },

  async markApplied() {
    const { error: id, version } = $(".panel").dataset;
    const text = $("#call-result").value.trim();
    try {
      if (text) JSON.parse(text);
    } catch {
      throw new Error('The result is not JSON. If it is text, put it in "quotes"');
    }
    await act(id, version, "resolve", { delivered: true }, text);
  },

  async askToClose() {
    const [id, version] = [$(".panel").dataset.error, await saveEdits()];
    const { nextRunSends } = await loadPreview();
    const { error, name, outcome, edited } = $(".panel")?.dataset ?? {};
    if (error !== id) return;
    closing = { id, version, decision: outcome === "unknown" ? { delivered: false } : {} };
    $("#close-title").textContent = `Close ${name} without sending`;
    Object.assign($("#close-meaning"), { textContent: NEXT_RUN[nextRunSends], className: nextRunSends === "false" ? "" : "caution warn" });
    $("#close-hold").hidden = nextRunSends === "false";
    $("#close-edits").hidden = edited === undefined || outcome === "unknown";
    open($("#close-error"));
  },

  closeError(form) {
    return act(closing.id, closing.version, "resolve", { ...closing.decision, hold: form.elements.hold.checked });
  },

  async bulk({ dataset: { verb } }) {
    await saveEdits();
    const { request, total, unknown } = await chosen();
    const left = [...unsaved()].filter(([id]) => request.ids?.includes(id) ?? $(`#error-${id}`)).map(([, name]) => name);
    batch = { action: verb, ...request };
    $("#batch-title").textContent = `${VERBS[verb].title} ${counted(total, "error")}`;
    $("#batch-meaning").textContent = VERBS[verb].meaning;
    Object.assign($("#batch-unsaved"), { hidden: !left.length, textContent: `Your changes to ${left.join(", ")} are not saved, and will not be used.` });
    $("#batch-unknown").hidden = !unknown;
    $("#batch-unknown legend").textContent = `The outcome of ${counted(unknown, "record")} is unknown. Did ${unknown > 1 ? "they" : "it"} arrive?`;
    $("#batch-hold").hidden = verb === "retry";
    $("#batch-result").replaceChildren();
    $("#batch-close").textContent = "Cancel";
    $("#batch progress").hidden = true;
    Object.assign($("#batch-start"), { hidden: false, textContent: VERBS[verb].title });
    open($("#batch"));
  },

  async runBatch(form) {
    const arrived = { yes: true, no: false }[form.elements.arrived.value];
    const started = await call("POST", "/api/errors/bulk", { ...batch, arrived, hold: form.elements.hold.checked });
    $("#batch-start").hidden = $("#batch-unknown").hidden = $("#batch-hold").hidden = true;
    $("#batch-meaning").textContent = "The server carries this out, and goes on if you close this page.";
    $("#batch-close").textContent = "Close";
    $("#batch-close").focus();
    for (const box of picked()) box.checked = false;
    await followJob(started, (job) => {
      Object.assign($("progress", form), { hidden: false, max: job.total, value: job.done });
      $("#batch-result").replaceChildren(...describeJob(job));
      return $("#batch").open;
    });
    await refreshIfPossible();
  },
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-page") for (const box of $$("[name=picked]")) box.checked = target.checked;
  showSelection();
});
document.addEventListener("drawn", showSelection);
showSelection();
