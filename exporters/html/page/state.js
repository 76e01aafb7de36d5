// What the reader has picked, all of which is kept in the link.
const ROWS_AT_FIRST = 20;

const UNPICKED = {
  process: -1, // the id of a process or a cgroup
  view: "",
  search: "",
  all: false,
  diff: false,
  // Moments are seconds from the start, as a live trace's points move. Unpicked, they are the first and the latest.
  from: -1,
  to: -1,
  zoom: "",
  sort: "",
  reversed: false,
  rows: ROWS_AT_FIRST,
  open: [], // the keys of rows, findings and lists that were opened,
  closed: [], // and of those that were open by themselves
  paused: false,
  trace: 0, // when the trace began to which `process`, `from` and `to` belong
};

const state = { ...UNPICKED };
const isPicked = (key) => String(state[key]) !== String(UNPICKED[key]);

function readLink() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const [key, unpicked] of Object.entries(UNPICKED)) {
    const text = saved.get(key);
    const number = Number.isFinite(Number(text)) ? Number(text) : unpicked;
    state[key] = text
      ? { string: text, number, boolean: text === "true", object: text.split(".") }[typeof unpicked]
      : unpicked;
  }
}

// The browser's Back button undoes a step, but not each letter that was typed.
function writeLink(isStep) {
  const picked = Object.keys(UNPICKED)
    .filter(isPicked)
    .map((key) => [key, [state[key]].flat().join(".")]);
  const link = new URL(location.href);
  link.hash = new URLSearchParams(picked);
  if (link.href !== location.href) history[isStep ? "pushState" : "replaceState"](null, "", link);
}

const isOpen = (key, byItself = false) => state.open.includes(key) || (byItself && !state.closed.includes(key));

// A button that opens and closes something.
function toggle(key, className, byItself, ...children) {
  const wasOpen = isOpen(key, byItself);
  const edited = (keys, has) => [...keys.filter((other) => other !== key), ...(has ? [key] : [])];
  const flip = () => adjust({ open: edited(state.open, !wasOpen), closed: edited(state.closed, wasOpen && byItself) });
  return marked(button(key, className, flip, children), "aria-expanded", wasOpen);
}

// The first few of a list, and a button for the rest.
function shortList(key, items, most, draw) {
  if (items.length <= most + 1) return items.map(draw);
  const shown = isOpen(key) ? items : items.slice(0, most);
  return [
    shown.map(draw),
    toggle(key, "link more", false, isOpen(key) ? "Show fewer" : `Show ${count(items.length - most)} more`),
  ];
}
