// A pipeline's graph, and the charts.
import { card, count, html, scroller, svg } from "./view.js";

const BOX = { width: 164, height: 80 };
const GAP = { along: 34, across: 14 };
const SMALLEST_SCALE = 0.75;

// Gives each stage a step along the flow, and a lane across it.
function layOut(stages) {
  const places = new Map();
  // Stages come after those that they read, so one pass finds each one's step.
  for (const stage of stages) {
    const inputs = stage.from.map((id) => places.get(id));
    places.set(stage.id, { stage, inputs, step: Math.max(-1, ...inputs.map((input) => input.step)) + 1 });
  }
  const all = [...places.values()];
  const filled = [];
  const inputLane = (place) => Math.max(0, ...place.inputs.map((input) => input.lane));
  for (let step = 0; all.some((place) => place.step === step); step++) {
    // In the order of their inputs, so that lines do not cross.
    for (const place of all.filter((one) => one.step === step).sort((a, b) => inputLane(a) - inputLane(b))) {
      // Clear of the stages at the steps that its lines pass.
      const first = Math.min(step, ...place.inputs.map((input) => input.step + 1));
      place.lane = Math.max(0, ...Array.from({ length: step + 1 - first }, (_, i) => filled[first + i] ?? 0));
      for (let passed = first; passed <= step; passed++) filled[passed] = place.lane + 1;
    }
  }
  return all;
}

// The geometry of a flow from left to right, or from top to bottom.
function direction(down) {
  const [length, breadth] = down ? [BOX.height, BOX.width] : [BOX.width, BOX.height];
  const point = (along, across) => (down ? [across, along] : [along, across]);
  const along = (place) => 1 + place.step * (length + GAP.along);
  const across = (place) => 1 + place.lane * (breadth + GAP.across);
  return {
    corner: (place) => point(along(place), across(place)),
    size: (places) =>
      point(Math.max(0, ...places.map(along)) + length + 1, Math.max(0, ...places.map(across)) + breadth + 1),
    line(from, to) {
      const [start, middle] = [along(from) + length, along(from) + length + GAP.along / 2];
      const [left, reached] = [across(from) + breadth / 2, across(to) + breadth / 2];
      const curve = [point(middle, left), point(middle, reached), point(start + GAP.along, reached)];
      return svg("path", { d: `M${point(start, left)}C${curve.join(" ")}L${point(along(to), reached)}` });
    },
  };
}

const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const short = (number) => number.toLocaleString("en", { notation: "compact" });

function box(stage, corner) {
  const counts =
    stage.records_in == null ? "" : `${short(stage.records_in)} in, ${short(stage.records_out)} out`;
  return svg(
    "g",
    { class: stage.role, transform: `translate(${corner})` },
    svg("title", {}, `${stage.id}: ${count(stage.records_in)} in, ${count(stage.records_out)} out`),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 8 }),
    svg("text", { x: 12, y: 21, class: "name" }, cut(stage.id, 16)),
    svg("text", { x: 12, y: 38 }, stage.id === stage.kind ? stage.role : cut(`${stage.kind} ${stage.role}`, 22)),
    svg("text", { x: 12, y: 54 }, counts),
    svg("text", { x: 12, y: 70, class: "rejected" }, stage.rejects ? `${short(stage.rejects)} rejected` : ""),
  );
}

// Left to right where that fits in `room` pixels, and otherwise top to bottom.
export function graph(stages, room) {
  const places = layOut(stages);
  const flow = direction(direction(false).size(places)[0] * SMALLEST_SCALE > room);
  const [width, height] = flow.size(places);
  const scale = Math.max(SMALLEST_SCALE, Math.min(1, room / width));
  const frame = { class: "graph", viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale };
  const lines = places.map((place) => place.inputs.map((input) => flow.line(input, place)));
  return scroller("Stages", svg("svg", frame, lines, places.map((place) => box(place.stage, flow.corner(place)))));
}

// `series` is pairs of a time, or any number that grows, and a value.
export function chart(title, series, show, span) {
  if (!series.length) return card(title, "", html("p", { class: "faint" }, "Nothing to show yet."));
  const peak = Math.max(...series.map(([, value]) => value));
  const [[start], [end, latest]] = [series[0], series.at(-1)];
  const placed = end > start
    ? series.map(([time, value]) => [(100 * (time - start)) / (end - start), value])
    : [[0, latest], [100, latest]];
  const points = placed.map(([x, value]) => `${x},${39 - (37 * value) / (peak || 1)}`).join(" ");
  return card(
    title,
    show(latest),
    svg(
      "svg",
      { class: "chart", viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": true },
      svg("polygon", { points: `0,40 ${points} 100,40` }),
      svg("polyline", { points }),
    ),
    html("p", { class: "faint" }, `Peak ${show(peak)} ${span}`),
  );
}
