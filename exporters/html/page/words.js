// How the page writes numbers, sizes and times.
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun, ending = "s") => `${count(number)} ${noun}${number === 1 ? "" : ending}`;
const plus = (number) => (number > 0 ? "+" : "");
const share = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;
const phrases = (...all) => all.flat().filter(Boolean).join(" · ");
const sumOf = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

function size(bytes) {
  let value = Math.abs(bytes);
  let unit = 0;
  for (; value >= 1024 && unit < 5; unit++) value /= 1024;
  const digits = unit === 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return `${bytes < 0 ? "-" : ""}${value.toFixed(digits)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][unit]}`;
}

const signedSize = (bytes) => plus(bytes) + size(bytes);
const signedCount = (number) => plus(number) + count(number);

function clock(seconds) {
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// FNV-1a, which gives boxes, rows and findings short names for the link.
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}
