// Makes a double click, or a key that is held down, count once.

const DOUBLE_CLICK_MS = 500;
const BUTTONS = ":is(button, [role=button], a.button):not([data-repeats])";

const meaningOf = (control) => ["data-call", "data-action", "data-body"].map((name) => control.getAttribute(name)).join();

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Call what it returns when the control's action has ended. If that has turned Enable into Pause, Pause waits a moment. */
export function guardAgainstSecondPress(control) {
  const [meaning, until] = [meaningOf(control), performance.now() + DOUBLE_CLICK_MS];
  return () => {
    if (meaningOf(control) === meaning) return;
    control.setAttribute("aria-disabled", "true");
    setTimeout(() => control.removeAttribute("aria-disabled"), until - performance.now());
  };
}

// The second click may land on another button than the first, such as one in a dialog that has just opened.
addEventListener("click", (event) => {
  const button = event.target.closest(BUTTONS);
  if (button && (event.detail > 1 || button.ariaDisabled === "true")) drop(event);
}, true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.target.matches(`input, ${BUTTONS}`) && drop(event), true);
