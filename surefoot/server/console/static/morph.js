// Updates an element in place to match a newer one, so that focus, scroll position and typed text are kept.

const USERS_OWN = new Set(["open", "style", "aria-busy", "aria-disabled"]);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  const served = servedValue(fresh);
  const isNews = served !== servedValue(old);
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !USERS_OWN.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !USERS_OWN.has(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  const isBeingTyped = old === document.activeElement && old.tagName !== "SELECT";
  if (isNews && !isBeingTyped) old.value = served;
}

function servedValue(element) {
  if (element.tagName === "SELECT") return element.querySelector("[selected]")?.value ?? "";
  return element.defaultValue;
}

// As attributes, because a form's field that is named `id` hides the form's own property.
const isSameKind = (old, fresh) =>
  old.nodeName === fresh.nodeName && ["id", "data-keep", "data-draft"].every((name) => old.getAttribute?.(name) === fresh.getAttribute?.(name));
const idOf = (node) => node.getAttribute?.("id");
const isInUse = (node) => node.nodeType === Node.ELEMENT_NODE && (node.matches("dialog[open]") || node.querySelector("dialog[open]"));

// Moving a node would lose its focus, so those in its way are removed instead.
function morphChildren(parent, fresh) {
  let next = parent.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const isElement = wanted.nodeType === Node.ELEMENT_NODE;
    let match = next;
    while (isElement && match && !isSameKind(match, wanted) && (idOf(wanted) || !idOf(match))) match = match.nextSibling;
    if (!match || !isSameKind(match, wanted)) {
      parent.insertBefore(wanted, next);
      continue;
    }
    removeUntil(next, match);
    next = match.nextSibling;
    morph(match, wanted);
  }
  removeUntil(next, null);
}

function removeUntil(node, end) {
  while (node !== end) {
    const following = node.nextSibling;
    if (!isInUse(node)) node.remove();
    node = following;
  }
}
