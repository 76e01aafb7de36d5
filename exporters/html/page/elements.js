// Makes elements, and brings those on the page up to date without replacing them.
const $ = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const SERIES_COLOURS = 8;
const seriesColour = (index) => `series${index % SERIES_COLOURS}`;
const present = (children) => children.flat(Infinity).filter(Boolean);

// Strings become text nodes, so a name from the target is never read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...present(children));
  return made;
}

const dim = (...children) => element("span", "dim", children);
const bold = (...children) => element("b", "", children);
const titled = (made, title) => Object.assign(made, { title });

function marked(made, attribute, value) {
  made.setAttribute(attribute, value);
  return made;
}

// The key is unique on the page. By it the focus follows a button that has moved.
function button(key, className, onclick, ...children) {
  return Object.assign(marked(element("button", className, children), "data-key", key), { type: "button", onclick });
}

const keyed = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);

function patchNode(old, made) {
  if (old.nodeName !== made.nodeName) return old.replaceWith(made);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== made.data) old.data = made.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...made.getAttributeNames()])) {
    const value = made.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    // The Content-Security-Policy refuses a style attribute, but not the property.
    if (name === "style") old.style.cssText = value ?? "";
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  old.onclick = made.onclick;
  patchChildren(old, [...made.childNodes]);
}

function patchChildren(parent, nodes) {
  const old = [...parent.childNodes];
  nodes.forEach((made, index) => (old[index] ? patchNode(old[index], made) : parent.append(made)));
  for (const extra of old.slice(nodes.length)) extra.remove();
}

// What has not changed is left alone, so that focus, selected text and an open menu outlast an update.
function fill(id, ...children) {
  const focused = $(id).contains(document.activeElement) && document.activeElement.dataset.key;
  patchChildren($(id), [...element("div", "", children).childNodes]);
  if (focused) keyed(focused)?.focus({ preventScroll: true });
}

function legendKey(name, text) {
  const swatch = element("i", "");
  swatch.style.background = `var(--${name})`;
  return element("span", "key", swatch, text);
}

const frameLine = (name, place, stressed) => element("div", "", stressed ? bold(name) : name, " ", dim(place));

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
