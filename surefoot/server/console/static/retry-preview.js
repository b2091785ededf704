// Loads what a retry would send into the error's panel. That takes locks and may call out, so redraws do not repeat it.
import { $, element, paragraph, parse, path, send } from "./page.js";

/** The last part of the version of the preview that is shown, with its dot. A retry that carries it sends nothing else. */
export const basisSeen = () => $("#preview [data-basis]")?.dataset.basis ?? "";

/** Gives the facts about the new preview. */
export async function loadPreview() {
  const place = $("#preview");
  if (!place) throw new Error("The error is no longer open");
  const { error: id, version } = $("[data-error]").dataset;
  const waiting = element("p", "Working out what a retry sends…", "muted");
  place.dataset.version = version;
  place.replaceChildren(waiting);
  try {
    const html = await send("GET", path("errors", id, "preview"));
    const section = $(".preview", parse(html));
    if (!section) throw new Error("The error is no longer there");
    waiting.replaceWith(section); // which does nothing if a later load has begun
    return section.dataset;
  } catch (error) {
    if (waiting.isConnected) delete place.dataset.version;
    waiting.replaceWith(paragraph(`What a retry sends cannot be shown. ${error.message}`, "caution warn"));
    throw error;
  }
}

export const reloadPreview = () => loadPreview().catch(() => {}); // its place says why

function draw() {
  if ($("#preview") && $("#preview").dataset.version !== $("[data-error]").dataset.version) reloadPreview();
}

document.addEventListener("drawn", draw);
draw();
