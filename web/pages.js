// The console's pages, as functions of what the server said.
import { chart, graph } from "./drawings.js";
import { badge, card, clock, code, count, html, lag, prose, table } from "./view.js";

const KINDS = { pipeline: "Pipeline", transform: "Wasm transform", elasticsearch: "Elasticsearch transform" };
const perSecond = (rate) => (rate == null ? "–" : `${count(rate)}/s`);

export const signInPage = (refused) => [
  html(
    "form",
    { class: "card" },
    html("h1", {}, "Sign in"),
    html("label", { for: "token" }, "Token"),
    html("input", { id: "token", type: "password", required: "", autocomplete: "current-password" }),
    html("button", {}, "Sign in"),
    html("p", { class: refused ? "refused" : "faint", role: "status" },
      refused ? "That token was refused." : "The one that this server was started with."),
  ),
];

export const missingPage = (reason) => [
  html("div", { class: "bar" }, html("h1", {}, "There is no such pipeline")),
  html("p", { class: "card" }, reason[0].toUpperCase() + reason.slice(1)),
];

export function listPage(statuses, samplesOf) {
  const rows = statuses.map((status) => [
    html("a", { href: `#/pipelines/${encodeURIComponent(status.name)}` }, status.name),
    badge(status.state),
    KINDS[status.kind] ?? status.kind,
    perSecond(samplesOf(status.name).at(-1).rate),
    lag(status),
    count(status.records_in),
    count(status.rejects),
  ]);
  const headings = ["*Name", "State", "Kind", "#Rate", "#Lag", "#Records in", "#Rejects"];
  return [
    html("div", { class: "bar" }, html("h1", {}, "Pipelines")),
    html("div", { class: "card whole stacked" },
      table("Pipelines", headings, rows, ["None yet. Add one with ", code("weir deploy FILE"), "."])),
  ];
}

const button = (label, action, busy) =>
  html("button", { type: "button", "data-action": action, "aria-disabled": busy }, label);

function lastError({ last_error: error, failures, reduced_batch_size: reduced }) {
  return html(
    "section",
    { class: "problem", "aria-label": "Last error", ...(error || reduced ? {} : { hidden: "" }) },
    error && [
      html("h2", {}, "Last error"),
      html("p", {}, error.message),
      error.hint ? html("p", {}, html("strong", {}, "Hint: "), prose(error.hint)) : null,
      html("p", { class: "faint" }, `${clock(error.time)}, ${error.class}, ${count(failures)} in a row`),
    ],
    reduced ? html("p", {}, `Batches are reduced to ${count(reduced)} records, to fit in memory.`) : null,
  );
}

function figures(status, samples) {
  const shown = {
    Rate: perSecond(samples.at(-1).rate),
    Lag: lag(status),
    "Records in": count(status.records_in),
    "Records out": count(status.records_out),
    Rejects: count(status.rejects),
    Checkpoint: count(status.checkpoint),
  };
  const pairs = Object.entries(shown).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  return html("div", { class: "card" }, html("dl", {}, pairs));
}

function charts(status, samples) {
  const known = (key) => samples.filter((one) => one[key] != null).map((one) => [one.time, one[key]]);
  const span = `since ${clock(samples[0].time)}`;
  const durations = status.checkpoints.map((one) => [one.time_ms, one.duration_ms]);
  return html(
    "div",
    { class: "columns" },
    chart("Throughput", known("rate"), perSecond, span),
    chart("Lag", known("lag"), (amount) => lag(status, amount), span),
    chart("Checkpoint time", durations, (ms) => `${count(ms)} ms`, `since ${clock(durations[0]?.[0])}`),
  );
}

function progress(status) {
  const checkpoints = [...status.checkpoints].reverse().map((one) => [
    count(one.checkpoint), clock(one.time_ms), count(one.records_in), count(one.records_out),
    `${count(one.duration_ms)} ms`,
  ]);
  const offsets = status.origins.flatMap((origin) =>
    Object.entries(origin.offset ?? {}).map(([place, offset]) => [origin.id, code(place), code(offset)]));
  return html(
    "div",
    { class: "columns" },
    card("Recent checkpoints", "",
      table("Checkpoints", ["Number", "Time", "#In", "#Out", "#Took"], checkpoints, "None in this run.")),
    card("Offsets", "",
      table("Offsets", ["Origin", "*File, table or partition", "#Offset"], offsets, "Nothing is read yet.")),
  );
}

function shares(status) {
  if (!status.shares.some((share) => share.node)) return null;
  const rows = status.shares.map((one) => [count(one.share), one.node ?? "–", badge(one.state), lag(one)]);
  return card("Shares", "", table("Shares", ["Share", "Node", "State", "#Lag"], rows));
}

function rejectsCard(status, rejects, busy) {
  const rows = rejects.map((one) => [one.stage, code(one.position ?? ""), one.reason, code(one.raw ?? "")]);
  return card("Rejects", rejects.length ? button("Replay", "rejects/replay", busy) : "",
    status.rejects > rejects.length
      ? html("p", { class: "faint" }, `The newest ${rejects.length} of ${count(status.rejects)}.`)
      : null,
    table("Rejected records", ["Stage", "Position", "*Reason", "*Record"], rows, "None."));
}

function logsCard(logs) {
  const rows = logs.map((one) => [clock(one.time_us / 1000), one.level, code(one.message)]);
  return card("Module logs", "", table("Log lines", ["Time", "Level", "*Message"], rows, "None."));
}

export function pipelinePage({ status, rejects, logs }, samples, { busy, room }) {
  const active = status.enabled && status.state !== "failed";
  return [
    html("div", { class: "bar" },
      html("h1", {}, status.name),
      badge(status.state),
      html("span", { class: "faint kind" }, `${KINDS[status.kind] ?? status.kind}, ${status.mode}`),
      html("span", { class: "end" }, active ? button("Stop", "stop", busy) : button("Start", "start", busy))),
    lastError(status),
    figures(status, samples),
    html("div", { class: "whole" }, card("Stages", "Counts are for this run", graph(status.stages, room))),
    charts(status, samples),
    progress(status),
    shares(status),
    html("div", { class: "stacked" }, rejectsCard(status, rejects, busy), logs && logsCard(logs)),
  ];
}
