// What every page uses: calls to the server, redrawing in place, and the wiring of `data-` attributes.
import { guardAgainstSecondPress } from "./clicks.js";
import { forget, hasDrafts, restore } from "./drafts.js";
import { morph } from "./morph.js";

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const path = (...segments) => "/" + segments.map(encodeURIComponent).join("/");

/** Handlers, keyed by `data-action`. Each gets the button that was pressed, or the form that was submitted. */
export const actions = {};
/** `load` gets the page's HTML as it is now. The editor replaces it, to send its draft along. */
export const source = { load: () => send("GET", location.href), mayLeave: () => true, hasDraft: () => false };
/** The request was not judged, so the same one may work later. */
export class Unreachable extends Error {}

const PAGE_TIMEOUT_MS = 30_000;
const main = $("main");
let csrfToken = $("meta[name=csrf-token]").content;
let turn = Promise.resolve();
let timer;

document.cookie = `surefoot_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; max-age=31536000; samesite=lax`;

const holdsText = () => hasDrafts() || source.hasDraft() || Boolean($("dialog[open]"));

async function exchange(address, options) {
  try {
    const response = await fetch(address, options);
    return [response, await response.text()];
  } catch {
    throw new Unreachable("Surefoot cannot be reached. Try again");
  }
}

/** A body that is text is sent unchanged, which keeps every digit of its numbers. */
export async function send(method, address, body) {
  const [response, text] = await exchange(address, {
    method,
    headers: { "X-CSRF-Token": csrfToken },
    body: typeof body === "object" ? JSON.stringify(body) : body,
    signal: method === "GET" ? AbortSignal.timeout(PAGE_TIMEOUT_MS) : null,
  });
  const { status, redirected } = response;
  if (status === 403 && (await renewCsrfToken())) return send(method, address, body);
  if (redirected && !holdsText()) location.reload();
  else if (redirected || (status === 401 && $("nav.side"))) throw new Unreachable("You are signed out. Sign in again in another tab, then try again here");
  if (response.ok) return text;
  const refusal = text.startsWith("{") ? JSON.parse(text) : null;
  const explanation = refusal ? null : $("main .empty p", parse(text))?.firstChild?.textContent;
  if (explanation && status < 500 && !holdsText()) return text; // a page that says why it cannot be shown
  const Kind = status > 501 ? Unreachable : Error;
  throw Object.assign(new Kind(refusal?.error ?? explanation ?? `The server answered ${status}`), { status, body: refusal });
}

/** Fetches a new CSRF token after a sign-in in another tab, so that this tab keeps working and keeps its draft. */
async function renewCsrfToken() {
  const before = csrfToken;
  csrfToken = $("meta[name=csrf-token]", parse((await exchange("/sign-in"))[1]))?.content ?? before;
  return csrfToken !== before;
}

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
export const call = async (...request) => JSON.parse(await send(...request));

/** Runs updates one at a time, so that an older page never replaces a newer one. */
export function inTurn(work) {
  const done = turn.then(work);
  turn = done.catch(() => {});
  return done;
}

export function show(html) {
  const page = parse(html);
  if (!$("main", page)) throw new Unreachable("Surefoot cannot be reached. Try again");
  document.title = page.title;
  morph(main, $("main", page));
  restore();
  $("#offline").hidden = true;
  document.dispatchEvent(new Event("drawn"));
  keepLive();
}

export const refresh = () => inTurn(async () => show(await source.load()));

function showOutdated(error) {
  Object.assign($("#offline"), { hidden: false, textContent: `This page is not up to date. ${error.message.replace(". Try again", "")}` });
}

/** For after a change, which has been made even if the page cannot be drawn anew. */
export const refreshIfPossible = () => refresh().catch(showOutdated);

function keepLive() {
  clearTimeout(timer);
  if (!main.dataset.live) return;
  timer = setTimeout(async () => {
    if (!document.hidden) await refresh().catch(showOutdated);
    keepLive();
  }, main.dataset.live * 1000);
}

/** Goes to another view of this page. */
export async function go(address) {
  if (!(await source.mayLeave())) return;
  history.pushState(null, "", address);
  return refresh();
}

export function withQuery(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  return address;
}

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** The nodes of a message, in which text between backticks is code. */
export const prose = (text = "") => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", part) : part));

export function paragraph(message, className) {
  const made = element("p", "", className);
  made.append(...prose(message));
  return made;
}

export function toast(text, tone = "good") {
  const note = paragraph(text, tone);
  $("#toasts").replaceChildren(note);
  setTimeout(() => note.remove(), tone === "good" ? 5000 : 12000);
}

/** Says why beside the control: in its form or dialog if that has a place for it, and else in a note next to it. */
export function refuse(control, message) {
  const place = refusalOf(control);
  if (place) {
    place.replaceChildren(...prose(message));
    return place.scrollIntoView({ block: "nearest" });
  }
  const beside = (control.matches("form") && $("button:not([type=button])", control)) || control;
  if (!beside.checkVisibility()) return toast(message, "bad");
  const note = Object.assign(paragraph(message, "bad"), { role: "alert", popover: "auto" });
  $("#toasts").replaceChildren(note);
  note.addEventListener("toggle", ({ newState }) => newState === "closed" && note.remove());
  note.showPopover();
  const { left, top, bottom } = beside.getBoundingClientRect();
  const fitsBelow = bottom + note.offsetHeight + 14 < innerHeight;
  note.style.left = `${Math.max(Math.min(left, innerWidth - note.offsetWidth - 8), 8)}px`;
  note.style.top = `${Math.max(fitsBelow ? bottom + 6 : Math.min(top, innerHeight) - note.offsetHeight - 6, 8)}px`;
}

function refusalOf(control) {
  const around = control.closest("dialog:not([open])") ? null : control.closest("form, dialog");
  return around && $(".refusal", around);
}

export function open(dialog) {
  $("form", dialog).reset();
  restore(dialog);
  $(".refusal", dialog)?.replaceChildren();
  dialog.showModal();
}

export function ask(question, explanation, answer) {
  const dialog = $("#confirm");
  $("h2", dialog).textContent = question;
  $("p", dialog).textContent = explanation ?? "";
  $(".danger", dialog).textContent = answer;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** Runs an action, ignores repeated requests for it until it ends, and shows its error if it fails. */
export async function attempt(control, work) {
  if (control.ariaBusy) return;
  const release = guardAgainstSecondPress(control);
  control.ariaBusy = "true";
  refusalOf(control)?.replaceChildren();
  $("#toasts [popover]")?.remove();
  try {
    await work(control);
    if (control.matches("form")) forget(control);
  } catch (error) {
    refuse(control, error.message);
  } finally {
    control.ariaBusy = null;
    release();
  }
}

function dismiss(dialog) {
  dialog.close();
  forget(dialog);
}

async function follow(link) {
  const opener = link.hasAttribute("data-close") && $("main a[aria-current=true], main [aria-current=true] a");
  const before = $(".panel")?.id;
  await go(link.getAttribute("href"));
  if (opener) opener.focus();
  else if ($(".panel")?.id !== before) $(".panel")?.focus();
}

function filter(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  return go(`?${new URLSearchParams(chosen)}`).catch((error) => toast(error.message, "bad"));
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a[data-swap], [data-action]:not(form), [data-call], [data-open], [data-dismiss]");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  control.closest("[popover]")?.hidePopover();
  const { dataset } = control;
  if ("swap" in dataset) attempt(control, follow);
  else if ("dismiss" in dataset) dismiss(control.closest("dialog"));
  else attempt(control, actions[dataset.action ?? (dataset.call ? "call" : "open")]);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") === "dialog" || (form.hasAttribute("action") && !form.dataset.action)) return;
  event.preventDefault();
  if (form.dataset.action) attempt(form, actions[form.dataset.action]);
  else filter(form);
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-filters]") && target.type !== "search") filter(target.form);
});

document.addEventListener("keydown", (event) => {
  if (event.target.matches("g[role=button]") && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  } else if (event.key === "Escape" && $("[data-close]") && !$("dialog[open], :popover-open")) {
    event.preventDefault();
    $("[data-close]").focus(); // so that a field reports its change first
    $("[data-close]").click();
  }
});

addEventListener("popstate", refreshIfPossible);
keepLive();
