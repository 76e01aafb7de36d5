// Formatting and drawing that every part of the page uses.
const $ = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const SERIES_COLOURS = 8;
const seriesColour = (index) => `series${index % SERIES_COLOURS}`;
const count = (number) => number.toLocaleString("en-US");

// Strings become text nodes, so a name from the target is never read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function size(bytes) {
  let value = Math.abs(bytes);
  let unit = 0;
  for (; value >= 1024 && unit < 5; unit++) value /= 1024;
  const digits = unit === 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return `${bytes < 0 ? "-" : ""}${value.toFixed(digits)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][unit]}`;
}

const signedSize = (bytes) => (bytes > 0 ? "+" : "") + size(bytes);
const share = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

function clock(seconds) {
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function legendKey(name, text) {
  const swatch = element("i", "");
  swatch.style.background = `var(--${name})`;
  return element("span", "key", swatch, text);
}

const frameLine = ([name, place]) => element("div", "", name, " ", element("span", "dim", place));

// Clears a canvas and returns a context that draws in CSS pixels.
function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px ui-monospace, monospace";
  pen.textBaseline = "middle";
  return pen;
}
