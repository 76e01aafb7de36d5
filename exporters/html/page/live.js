// Keeps a served page up to date, asks for the token that its server wants, and says when it is paused or stale.
const SHORTEST_WAIT = 1000;
const LONGEST_WAIT = 60000;
const ANSWER_WAIT = 30000;
// Rendering a large page takes the tracer's time, so the wait is at least this many times the shorter of the last two answers.
const WAITS_PER_ANSWER = 20;
const LATE_WAITS = 3;

const live = { token: "", problem: "", isLocked: false, timer: 0, requests: 0, newestAt: Date.now(), answerTimes: [0] };

// A copy that was saved to a file has no server.
const isServed = () => location.protocol.startsWith("http") && data?.liveInterval !== null;
const isPaused = () => state.paused || state.to >= 0;
const affordableWait = () => Math.min(LONGEST_WAIT, WAITS_PER_ANSWER * Math.min(...live.answerTimes));
const usualWait = () => Math.max(SHORTEST_WAIT, 1000 * (data?.liveInterval ?? 0), affordableWait());
const lateAfter = () => LATE_WAITS * Math.max(usualWait(), 2 * SHORTEST_WAIT);

// The token lasts as long as the tab does. Where the browser refuses storage, it is asked for at each load.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function drawLive() {
  const figuresOf =
    data && `the figures are those of ${new Date(data.started + 1000 * data.times[data.last]).toLocaleTimeString()}`;
  const [kind, text] = !data
    ? ["stale", live.problem]
    : live.problem
      ? ["stale", `Stale: ${live.problem}; ${figuresOf}`]
      : state.paused
        ? ["paused", `Paused: ${figuresOf}`]
        : isPaused()
          ? ["paused", "Paused while a moment is picked"]
          : ["running", `Live, every ${Math.round(usualWait() / 1000)} s`];
  $("live").hidden = !isServed() || !text;
  $("live").className = kind;
  $("pause").hidden = !data;
  $("unlock").hidden = !live.isLocked;
  fill("status", text);
  fill("pause", isPaused() ? "Resume" : "Pause");
}

// Gives the newest copy of this page, or else what went wrong.
async function fetchPage() {
  try {
    const headers = live.token ? { Authorization: `Bearer ${live.token}` } : {};
    const began = performance.now();
    const options = { headers, cache: "no-store", redirect: "error", signal: AbortSignal.timeout(ANSWER_WAIT) };
    const response = await fetch(location.origin + location.pathname + location.search, options);
    live.answerTimes = [live.answerTimes.at(-1), performance.now() - began];
    const text = await response.text();
    if (response.status === 401)
      return { isLocked: true, problem: live.token ? "the token was refused" : "the server wants its token" };
    if (!response.ok) return { problem: `the server says “${text.slice(0, 200).trim()}”` };
    const page = new DOMParser().parseFromString(text, "text/html");
    return page.getElementById("past") ? { page } : { problem: "the answer is not a report" };
  } catch {
    return { problem: "the server does not answer" };
  }
}

function takePage(page) {
  const moment = () => data && data.started + 1000 * data.times[data.last];
  const before = moment();
  loadData(page);
  if (moment() !== before) live.newestAt = Date.now();
  const age = Date.now() - live.newestAt;
  if (age > lateAfter()) live.problem = `the tracer has made no snapshot for ${clock(age / 1000)}`;
  draw();
}

async function refresh() {
  clearTimeout(live.timer);
  const request = ++live.requests;
  const isWanted = () => !data || !(isPaused() || document.hidden || dragAnchor !== null);
  if (isWanted() || live.isLocked) {
    const late = setTimeout(() => {
      live.problem ||= "the server is slow to answer";
      drawLive();
    }, lateAfter());
    const { page, problem = "", isLocked = false } = await fetchPage();
    clearTimeout(late);
    if (request !== live.requests) return;
    Object.assign(live, { problem, isLocked });
    if (isLocked) live.token = "";
    withStorage((storage) => (live.token ? storage.setItem("token", live.token) : storage.removeItem("token")));
    if (page && isWanted()) takePage(page);
    drawLive();
  }
  if (!live.isLocked) live.timer = setTimeout(refresh, usualWait());
}

function watchServer() {
  live.token = withStorage((storage) => storage.getItem("token")) ?? "";
  $("pause").onclick = () => {
    pick(isPaused() ? { paused: false, to: -1 } : { paused: true });
    refresh();
  };
  $("unlock").onsubmit = (event) => {
    event.preventDefault();
    live.token = $("token").value.trim();
    $("token").value = "";
    refresh();
  };
  document.onvisibilitychange = () => document.hidden || live.isLocked || refresh();
  if (data) {
    live.timer = setTimeout(refresh, usualWait());
  } else if (live.token) {
    refresh();
  } else {
    live.isLocked = true;
    drawLive();
    $("token").focus();
  }
}
