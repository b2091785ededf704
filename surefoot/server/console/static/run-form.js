// The dialog that starts a run. The input is built as text, so that numbers keep every digit and any name is a name.
import { forget } from "./drafts.js";
import { $, $$, call, path } from "./page.js";

const lastAsked = new Map(); // by flow: a request that may have started a run, and the id that it carried

function newRunId() {
  const time = new Date().toISOString().replace(/[-:]|\..*/g, "").replace("T", "-");
  return `${time}-${crypto.getRandomValues(new Uint32Array(1))[0].toString(16).padStart(8, "0")}`;
}

/** Returns JSON, or nothing if the input is left to its default. The server converts text to the input's type. */
function jsonOf(field) {
  const control = $("input, select, textarea", field);
  switch (field.dataset.control) {
    case "select":
      return control.value;
    case "checkbox":
      return control.checked === control.defaultChecked ? "" : String(control.checked);
    case "checkboxes": {
      const boxes = $$("input", field);
      const isChanged = boxes.some((box) => box.checked !== box.defaultChecked);
      return isChanged ? `[${boxes.filter((box) => box.checked).map((box) => box.value).join(", ")}]` : "";
    }
    default:
      return control.value && JSON.stringify(control.value);
  }
}

function parseObject(json) {
  try {
    if (json.startsWith("{")) return JSON.parse(json);
  } catch {
    // The message below says more than the browser's.
  }
  throw new Error('The input must be a JSON object, such as {"order_id": 7}');
}

/** The request's body without its run id. Throws if the form cannot be sent. */
export function runRequest(form) {
  const json = $("[name=json]", form).value.trim() || "{}";
  const asJson = parseObject(json);
  const given = $$("[data-control]", form).map((field) => [field.dataset.name, jsonOf(field)]).filter(([, value]) => value);
  const twice = given.find(([name]) => Object.hasOwn(asJson, name));
  if (twice) throw new Error(`${twice[0]} is given both in its field and in the JSON. Remove one of them`);
  const members = [json.slice(1, -1).trim(), ...given.map(([name, value]) => `${JSON.stringify(name)}: ${value}`)];
  return `{"input": {${members.filter(Boolean).join(", ")}}, "dryRun": ${$("[name=dry]", form).checked}}`;
}

/** Until an answer has come, the same request carries the same run id. So asking again after a lost answer starts nothing more. */
export async function startRun(form, flow, { query = "", draft } = {}) {
  const request = draft ? `{"draft": ${JSON.stringify(draft)}, ${runRequest(form).slice(1)}` : runRequest(form);
  if (lastAsked.get(flow)?.request !== request) lastAsked.set(flow, { request, id: newRunId() });
  const { runId } = await call("POST", path("api", "flows", flow, "runs") + query, `{"runId": "${lastAsked.get(flow).id}", ${request.slice(1)}`);
  lastAsked.delete(flow);
  form.closest("dialog").close();
  forget(form);
  return runId;
}
