// The console: asks the server once a second, and shows the page that the address names.
import { listPage, missingPage, pipelinePage, signInPage } from "./pages.js";
import { html, patch } from "./view.js";

const REFRESH_MS = 1000;
const SAMPLES_KEPT = 300;
const RATE_SPAN_MS = 5500;
const ROWS_SHOWN = 100;
const CARD_EDGES_PX = 33;

const page = document.getElementById("page");
const notice = document.getElementById("notice");
const toList = document.getElementById("to-list");
const signOut = document.getElementById("sign-out");
const history = new Map();
let turn = 0; // Only the newest refresh may draw.
let timer;
let moduleLog = {};
let busy = false;
let actionFailure = "";

// An offset may be a 64-bit integer, which a JavaScript number would round.
const parse = (text) =>
  JSON.parse(text, (key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value);

async function ask(path, method = "GET") {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signal = AbortSignal.timeout(120 * REFRESH_MS);
  const response = await fetch("/_weir/pipelines" + path, { method, headers, signal });
  const text = await response.text();
  if (response.ok) return text;
  const error = parse(text);
  const message = [error.message, error.hint].filter(Boolean).join(". ");
  throw Object.assign(new Error(message), { status: response.status });
}

const askLines = async (path) => (await ask(path)).split("\n").filter(Boolean).map(parse).reverse();

// Asks only for what is new. A log that cannot be read must not hide the rest of the page.
async function askLogs(path) {
  const { lines = [] } = moduleLog.path === path ? moduleLog : {};
  try {
    const added = parse(await ask(`${path}/logs?from=${lines[0]?.time_us ?? 0}`)).logs;
    moduleLog = { path, lines: [...added.reverse(), ...lines].slice(0, ROWS_SHOWN) };
    return moduleLog.lines;
  } catch (error) {
    return [{ level: "", message: `The log cannot be read: ${error.message}` }, ...lines];
  }
}

function sample(status) {
  const samples = history.get(status.name) ?? [];
  const now = { time: Date.now(), records: status.records_in, lag: status.lag };
  const then = samples.find((one) => now.time - one.time < RATE_SPAN_MS) ?? samples.at(-1);
  if (then && now.time > then.time)
    now.rate = (1000 * Math.max(0, now.records - then.records)) / (now.time - then.time);
  history.set(status.name, [...samples.slice(1 - SAMPLES_KEPT), now]);
}

const chosenPath = () => location.hash.match(/^#\/pipelines(\/[^/?]+)$/)?.[1];

async function build() {
  const path = chosenPath();
  if (!path) {
    const { pipelines } = parse(await ask(""));
    pipelines.forEach(sample);
    return listPage(pipelines, (name) => history.get(name));
  }
  const status = parse(await ask(path));
  sample(status);
  const from = Math.max(0, status.rejects - ROWS_SHOWN);
  const [rejects, logs] = await Promise.all([
    status.rejects ? askLines(`${path}/rejects?from=${from}&limit=${ROWS_SHOWN}`) : [],
    status.kind === "transform" ? askLogs(path) : null,
  ]);
  const room = page.clientWidth - CARD_EDGES_PX;
  return pipelinePage({ status, rejects, logs }, history.get(status.name), { busy, room });
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  let content, failure;
  try {
    content = await build();
  } catch (error) {
    failure = error;
  }
  if (mine !== turn) return;
  const locked = failure?.status === 401;
  if (locked) {
    content = signInPage(sessionStorage.getItem("token") !== null);
    sessionStorage.removeItem("token");
  } else if (failure?.status === 404) {
    content = missingPage(failure.message);
  }
  const trouble = content ? "" : failure.status ? failure.message : "The server cannot be reached. Trying again.";
  if (notice.textContent !== (trouble || actionFailure)) notice.textContent = trouble || actionFailure;
  notice.hidden = !notice.textContent;
  toList.hidden = locked || !chosenPath();
  signOut.hidden = sessionStorage.getItem("token") === null;
  if (content) patch(page, html("main", {}, content));
  document.title = `${page.querySelector("h1")?.textContent ?? "Console"} · Weir`;
  if (locked) document.getElementById("token").select();
  else timer = setTimeout(refresh, REFRESH_MS);
}

page.addEventListener("click", async ({ target }) => {
  if (!target.dataset.action || busy) return;
  busy = true;
  actionFailure = "";
  target.setAttribute("aria-disabled", true);
  await ask(`${chosenPath()}/${target.dataset.action}`, "POST").catch((error) => {
    actionFailure = error.message;
  });
  busy = false;
  refresh();
});

page.addEventListener("submit", (event) => {
  event.preventDefault();
  // A header cannot carry other characters, so a token with them is refused like any wrong one.
  sessionStorage.setItem("token", document.getElementById("token").value.replace(/[^ -~]/g, "?"));
  refresh();
});

signOut.addEventListener("click", () => {
  sessionStorage.removeItem("token");
  history.clear();
  refresh();
});

addEventListener("hashchange", () => {
  actionFailure = "";
  page.replaceChildren();
  page.focus();
  refresh();
});

refresh();
