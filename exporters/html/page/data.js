// Reads what page_data.cpp wrote, from this page or from a newer copy of it.
const [ESTIMATED, INCOMPLETE, HELD, UNATTRIBUTED] = [1, 2, 4, 8];
const [MANAGED, LIBRARY, REMARK] = [1, 2, 3];
const LONGEST_CGROUP_NAME = 28;

// Null until a page that asks for a token has been given it.
let data = null;

// A path can be very long, and its last part says most.
function shortCgroupName(name) {
  if (name.length <= LONGEST_CGROUP_NAME) return name;
  const last = name.slice(name.lastIndexOf("/"));
  return `cgroup …${last.length > LONGEST_CGROUP_NAME ? `${last.slice(0, LONGEST_CGROUP_NAME - 1)}…` : last}`;
}

function loadData(source) {
  const read = (id) => source.getElementById(id).textContent;
  data = JSON.parse(read("data"));
  for (const cgroup of data.cgroups)
    Object.assign(cgroup, { wholeName: cgroup.name, name: shortCgroupName(cgroup.name) });
  // Nearly every block is reachable, so only the others are worth the room.
  for (const label of data.labels) if (label[2] === REMARK) label[0] = label[0].replace("reach=reachable, ", "");
  data.stacks.flags.forEach((flags, stack) => {
    if (flags & ESTIMATED) data.views[data.stacks.view[stack]].mark = "~";
  });
  Object.assign(data, {
    read,
    last: data.times.length - 1,
    owners: new Map([...data.processes, ...data.cgroups].map((owner) => [owner.id, owner])),
    trees: {},
    moments: new Map(),
  });
}

const viewNamed = (wanted) => data.views.find(({ name }) => name === wanted);
// "~" if any figure in the view is an estimate.
const markOf = (view) => viewNamed(view)?.mark ?? "";
const isProcess = (owner) => "account" in owner;
const isPast = (owner) => owner.end <= data.last;

// The index of the number that is nearest to `wanted`.
function nearest(numbers, wanted) {
  const distances = numbers.map((number) => Math.abs(number - wanted));
  return distances.indexOf(Math.min(...distances));
}

const DIGITS = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((letter, value) => {
  DIGITS[letter.charCodeAt(0)] = value;
});

// What each stack held. The past is decoded only once an earlier moment is picked: it is most of a large page.
function bytesAt(point) {
  if (point === data.last) return data.stacks.bytes;
  if (data.moments.has(point)) return data.moments.get(point);
  const past = (data.past ??= new TextEncoder().encode(data.read("past")));
  const COMMA = 44;
  let at = 0;
  const readNumber = () => {
    for (let number = 0, scale = 1; ; scale *= 32) {
      const digit = DIGITS[past[at++]];
      number += (digit & 31) * scale;
      if (digit < 32) return number;
    }
  };
  const bytes = new Float64Array(data.stacks.bytes.length);
  for (let stack = 0; stack < bytes.length; stack++) {
    for (let next = 0; past[at] !== COMMA; next++) {
      const change = readNumber();
      if (change & 1) next += readNumber();
      if (next > point) break;
      bytes[stack] += Math.floor(change / 4) * (change & 2 ? -1 : 1);
    }
    at = past.indexOf(COMMA, at) + 1;
  }
  data.moments.set(point, bytes);
  return bytes;
}
