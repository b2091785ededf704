// Zooming and dragging the graph. The server has drawn it.
import "./actions.js";
import { $, actions } from "./page.js";

const SMALLEST_LEGIBLE = 0.8;
let chosenScale, lastSeen;

const naturalSize = () => $(".graph").viewBox.baseVal;

function resize() {
  if (!$(".graph")) return;
  const fitting = Math.min($(".canvas").clientWidth / naturalSize().width, 1);
  $(".graph").style.width = `${Math.floor(naturalSize().width * (chosenScale ?? Math.max(fitting, SMALLEST_LEGIBLE)))}px`;
}

/** Brings the selected step into view, or else the top, but only when that changes. */
function reveal() {
  resize();
  const selected = $(".graph [aria-current]");
  const target = selected ?? (lastSeen?.isConnected ? lastSeen : $(".graph .section"));
  if (target && target !== lastSeen) {
    const where = lastSeen?.isConnected ? "nearest" : "center";
    target.scrollIntoView({ block: where, inline: where });
  }
  lastSeen = target;
}

actions.zoom = ({ dataset }) => {
  const canvas = $(".canvas");
  const { width, height } = naturalSize();
  const before = $(".graph").clientWidth / width;
  const whole = Math.min(canvas.clientWidth / width, canvas.clientHeight / height, 1);
  const [x, y] = [canvas.scrollLeft + canvas.clientWidth / 2, canvas.scrollTop + canvas.clientHeight / 2];
  chosenScale = dataset.by ? Math.min(Math.max(before * dataset.by, whole / 2), 2) : whole;
  resize();
  const grown = chosenScale / before;
  canvas.scrollTo(x * grown - canvas.clientWidth / 2, y * grown - canvas.clientHeight / 2);
};

document.addEventListener("pointerdown", (event) => {
  if (event.pointerType === "mouse" && event.target.closest(".graph") && !event.target.closest(".node")) {
    $(".graph").setPointerCapture(event.pointerId);
  }
});
document.addEventListener("pointermove", (event) => {
  if ($(".graph")?.hasPointerCapture(event.pointerId)) $(".canvas").scrollBy(-event.movementX, -event.movementY);
});
document.addEventListener("drawn", reveal);
addEventListener("resize", resize);
reveal();
