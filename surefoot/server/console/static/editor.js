// The editor: saving, running, the steps' menus and the YAML view.
import "./graph.js";
import { abandon, box, draft, earlier, finishTyping, flow, markSaved, recover, redraw, store } from "./editor-draft.js";
import { change, dropFields, stepOf } from "./editor-fields.js";
import { $, $$, actions, ask, call, element, go, inTurn, open, path, refresh, refreshIfPossible, toast, withQuery } from "./page.js";
import { runRequest, startRun } from "./run-form.js";

let pause, place;

/** Puts all that is on the screen into the draft, or throws. Call it in turn. */
async function takeScreen(outcome, obstacles) {
  finishTyping();
  await redraw();
  if ($(obstacles)) throw new Error(`${outcome}. ${$(obstacles).dataset.obstacle}`);
}

function requireNoProblem(outcome) {
  if ($("[data-kind=problem]")) throw new Error(`${outcome}. Fix the problems that are listed first`);
}

/** Saving would put the draft behind the flow's trigger, so a dry run must not. */
function tryScreen(form) {
  return inTurn(async () => {
    await takeScreen("Nothing was run", "[data-refused]");
    requireNoProblem("Nothing was run");
    return startRun(form, flow, { draft: draft.text });
  });
}

/** Makes what is on the screen the saved flow, or throws. Returns its name and version, and whether that is a new one. */
function saveScreen({ needsVersion }) {
  return inTurn(async () => {
    await takeScreen("Nothing was saved", "[data-obstacle]");
    const [{ text }, { name, state }, over] = [draft, box().dataset, Number(box().dataset.version)];
    if (state === "same" && (over || !needsVersion)) return { name, version: over };
    requireNoProblem("Nothing was saved");
    const { version } = await call("POST", `/api/flows?over=${over}`, text);
    markSaved(text, version);
    return { name, version, isNew: true };
  });
}

async function save() {
  const { name, version, isNew } = await saveScreen({ needsVersion: true });
  if (name !== flow) return location.assign(path("flows", name));
  await refreshIfPossible();
  toast(isNew ? `Saved as version ${version}` : "There are no changes to save");
}

function drawGutter() {
  const kinds = new Map($$("[data-line]").reverse().map(({ dataset }) => [Number(dataset.line), dataset.kind]));
  const numbers = draft.text.split("\n").map((_, index) => element("div", index + 1, kinds.get(index + 1)));
  $(".gutter").replaceChildren(...numbers);
  $(".gutter").scrollTop = box().scrollTop;
}

Object.assign(actions, {
  save,
  set: (button) => change({ type: "set", step: stepOf(button), path: [button.dataset.key], text: button.value }),

  remove(button) {
    dropFields(button.dataset.for);
    return change({ type: "remove", step: stepOf(button) });
  },

  /** The author has seen what happened to the flow meanwhile. If it has changed once more, this is refused again. */
  saveAnyway() {
    [draft.over, draft.base] = [Number(box().dataset.version), box().dataset.digest || null];
    return save();
  },

  undo: () =>
    inTurn(() => {
      draft.text = earlier.pop() ?? draft.text;
      return redraw();
    }),

  menu(button) {
    const menu = document.getElementById(button.dataset.menu);
    const { left, bottom } = button.getBoundingClientRect();
    menu.showPopover();
    menu.style.left = `${Math.min(left, innerWidth - menu.offsetWidth - 8)}px`;
    menu.style.top = `${Math.min(bottom + 4, innerHeight - menu.offsetHeight - 8)}px`;
    $("a", menu).focus();
  },

  add({ dataset }) {
    place = { block: JSON.parse(dataset.block), after: dataset.after };
    open($("#add"));
  },

  async addStep(form) {
    const chosen = Object.fromEntries(new FormData(form));
    await change({ type: "add", ...place, ...chosen });
    $("#add").close();
    await go(withQuery({ step: chosen.name }));
    $(".panel [data-field]")?.focus();
  },

  async run(form) {
    runRequest(form); // so that nothing is saved for a run that cannot start
    if ($("[name=dry]", form).checked) return go(withQuery({ run: await tryScreen(form), view: null }));
    const { name, version } = await saveScreen({ needsVersion: false });
    const run = await startRun(form, name, { query: `?version=${version}` }).finally(refreshIfPossible);
    if (name !== flow) location.assign(`${path("flows", name)}?${new URLSearchParams({ run })}`);
    else await go(withQuery({ run, view: null }));
  },

  async discard() {
    if (!(await ask("Discard your changes?", "You get the newest saved version.", "Discard"))) return;
    abandon();
    location.reload();
  },

  async showLine({ dataset }) {
    await go(withQuery({ view: "yaml" }));
    const lines = draft.text.split("\n").slice(0, dataset.line);
    const end = lines.join("\n").length;
    box().focus();
    box().setSelectionRange(end - lines.at(-1).trimStart().length, end);
    box().scrollTop = (dataset.line - 6) * $(".gutter div").offsetHeight;
  },
});

document.addEventListener("input", ({ target }) => {
  if (target !== box()) return;
  draft.text = target.value;
  store();
  earlier.length = 0; // the text box has its own undo, and ours would drop what was typed
  drawGutter();
  clearTimeout(pause);
  // Stay in the YAML view, which would otherwise switch to the graph as soon as the text can be drawn.
  history.replaceState(null, "", withQuery({ view: "yaml" }));
  pause = setTimeout(() => refresh().catch((error) => toast(`${error.message}. What you typed is kept`, "bad")), 400);
});

document.addEventListener("keydown", (event) => {
  const isUndo = event.key === "z" && !event.shiftKey && !event.target.matches("input, textarea");
  const button = event.key === "s" ? $("#save") : isUndo && $("#undo");
  if (!button || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  button.focus();
  button.click();
});

document.addEventListener("drawn", () => {
  if (box().value !== draft.text) box().value = draft.text;
  $("#undo")?.toggleAttribute("disabled", !earlier.length);
  drawGutter();
});
document.addEventListener("scroll", () => ($(".gutter").scrollTop = box().scrollTop), true);
addEventListener("online", refreshIfPossible);
if (recover()) {
  box().value = draft.text;
  refreshIfPossible().then(() => toast("Your unsaved changes are back"));
}
drawGutter();
