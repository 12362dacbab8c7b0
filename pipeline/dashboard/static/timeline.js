// The volume and the target's rate over time, with incidents. Picking a stretch asks about it.
import { RECORDS, addressWith, chosen, go, isPercentile, queryOf } from "./address.js";
import { atItsGrain, chart, ratios, roundLength, scaleOf } from "./chart.js";
import { byId, empty, fill, html, svg } from "./dom.js";
import { length, plural, range, share, shortened, stretch, whole } from "./format.js";
import { Slot, allGiven, given, hasTimes, held } from "./history.js";
import { baseline, iso, lengthOf, selected, selecting, wholeHistory, zoomed } from "./stretches.js";

const PIXELS_A_BUCKET = 8;
const LEAST_BUCKETS = 40;
const ZOOMS = ["15m", "1h", "6h", "1d", "7d", "30d"];
const MARK = { height: 24, rows: 3, letter: 6.4 };

const slot = new Slot();
const plot = byId("plot");
let trend = null;
let scale = null;
/** Buckets by number: the one under the pointer or the keys, and where a drag began. */
let cursor = null;
let anchor = null;

/** The query of a trend over the stretch that the timeline shows. */
export function trendQuery(width, more = {}) {
  const most = Math.max(Math.ceil(width / PIXELS_A_BUCKET), LEAST_BUCKETS);
  const [start, end] = hasTimes() ? zoomed() ?? wholeHistory() : [];
  const steps = hasTimes() ? { bucket: `${roundLength((end - start) / most)}ms` } : { buckets: most };
  const [first, second] = chosen().get("zoom")?.split("..") ?? [];
  const [target] = given("target");
  const per = isPercentile(target) ? given("per") : null;
  return queryOf([], { ...allGiven(RECORDS), ...(second ? { from: first, to: second } : { last: first }), target, per, ...steps, ...more });
}

export const targetOf = ({ url }) => new URL(url, location).searchParams.get("target");

export const bands = () => (hasTimes() ? [["baseline", baseline()], ["selected", selected()]] : []);

const picked = () => [Math.min(anchor ?? cursor, cursor), Math.max(anchor ?? cursor, cursor) + 1];

const pickedStretch = () => picked().map((index) => scale.edges[index]);

function readout() {
  const [start, end] = pickedStretch();
  const sum = (name) => trend.buckets.slice(...picked()).reduce((all, bucket) => all + bucket[name], 0);
  const rate = targetOf(trend) && sum("total") > 0 && `${share(sum("target") / sum("total"))} have ${targetOf(trend)}`;
  return [scale.timed ? range(start, end) : stretch({ start, end }), plural(sum("total"), "transaction"), rate].filter(Boolean).join(" · ");
}

function hint() {
  if (!scale.timed) return "These records have no times. To pick a stretch, give dashboard a --time-field.";
  return `Drag over a stretch to see ${targetOf(trend) ? "what explains it" : "what differs from before"}. Or use ← →, with Shift, and Enter.`;
}

function drawPlot() {
  const { buckets, step_ms } = trend;
  const target = targetOf(trend);
  const each = scale.timed ? length(step_ms) : whole(scale.edges[1] - scale.edges[0]);
  const lanes = [
    target && { label: `Rate of ${shortened(target, 30)}`, values: ratios(buckets, "target", "total"), height: 104, kind: "rate" },
    { label: `Transactions in each ${each}`, values: buckets.map((bucket) => bucket.total), height: target ? 60 : 120, kind: "volume" },
  ].filter(Boolean);
  const pointed = cursor === null ? null : pickedStretch();
  fill("plot", chart(lanes, anchor === null ? [...bands(), ["pointed", pointed]] : [["selected", pointed]], scale));
  fill("readout", pointed ? html("b", {}, readout()) : hint());
  plot.setAttribute("aria-valuemax", buckets.length - 1);
  plot.setAttribute("aria-valuenow", cursor ?? 0);
  plot.setAttribute("aria-valuetext", pointed ? readout() : hint());
}

const subjectOf = ({ target, segment }) => [target, segment.join(" + ")].filter(Boolean).join(" in ") || "volume";

/** Each goes in the first row that has room for it, so the last may find none. Its label may run on past its end. */
function incidentMarks(incidents) {
  const { edges, width, x } = scale;
  const rows = Array.from({ length: MARK.rows }, () => []);
  for (const incident of incidents) {
    const [from, to] = [Date.parse(incident.start), Date.parse(incident.end ?? held.end)];
    if (to <= edges[0] || from >= edges.at(-1)) continue;
    const text = `${incident.rising ? "▲" : "▼"} ${shortened(subjectOf(incident), 44)}`;
    const room = Math.max(x(to) - x(from), text.length * MARK.letter + 6);
    const left = Math.max(Math.min(x(from), width - room), 0);
    rows.find((row) => row.every((other) => left >= other.left + other.room || other.left >= left + room))?.push({ incident, from, to, text, left, room });
  }
  const used = rows.filter((row) => row.length);
  const mark = ({ incident, from, to, text, left, room }, row) => {
    const about = `${subjectOf(incident)} ${incident.change}: ${range(from, to)}${incident.end ? "" : ", and not over"}`;
    const href = selecting([from, Math.max(to, from + trend.step_ms)], incident.target && { target: incident.target });
    return svg("a", { href, class: incident.target ? "rate" : null, transform: `translate(0 ${row * MARK.height})`, "data-key": incident.id },
      svg("title", {}, about),
      svg("rect", { class: "hit", x: left, width: room, height: MARK.height }),
      svg("text", { x: left, y: 14 }, text),
      svg("rect", { x: x(from), width: Math.max(x(to) - x(from), 4), y: 18, height: 4, rx: 2 }));
  };
  return used.length > 0 && svg("svg", { width, height: used.length * MARK.height }, used.map((row, index) => row.map((each) => mark(each, index))));
}

function zooms() {
  if (!hasTimes()) return null;
  const [start, end] = wholeHistory();
  const [now, stretchAsked] = [chosen().get("zoom"), selected()];
  const around = stretchAsked && [2 * stretchAsked[0] - stretchAsked[1], 2 * stretchAsked[1] - stretchAsked[0]];
  const choices = [
    ["All", null],
    ...ZOOMS.filter((each) => lengthOf(each) < end - start).slice(-3).reverse().map((each) => [each, each]),
    ...(around ? [["Zoom in", [Math.max(around[0], start), Math.min(around[1], end)].map(iso).join("..")]] : []),
  ];
  return choices.map(([label, zoom]) => html("a", { href: addressWith({ zoom }), "aria-current": zoom === now || null, "data-key": label }, label));
}

export const isTimelineShown = () => trend !== null;

export function renderTimeline(incidents) {
  fill("zooms", zooms());
  if (anchor !== null) return; // The buckets must stay where the drag began.
  const width = byId("timeline").clientWidth;
  const answer = held.rows ? slot.answerTo(`api/trend?${trendQuery(width)}`, `${held.end} ${held.rows}`) : null;
  trend = answer?.buckets?.length ? atItsGrain(answer) : null;
  const indexing = held.indexing && html("span", { class: "badge warning" }, `still indexing: ${plural(held.rows, "row")} so far`);
  byId("timeline").setAttribute("aria-busy", slot.isBusy);
  plot.hidden = !trend;
  fill("covers", trend && stretch(trend.covers), " ", indexing);
  fill("no-trend", !trend && empty(answer?.error ?? (held.rows ? "Reading the history…" : "The history has no rows yet.")));
  if (!trend) return ["marks", "readout"].forEach((id) => fill(id));
  scale = scaleOf(trend, width);
  cursor &&= Math.min(cursor, trend.buckets.length - 1);
  fill("marks", scale.timed && incidentMarks(incidents));
  drawPlot();
}

function point(index, from = anchor) {
  [cursor, anchor] = [index === null ? null : Math.min(Math.max(index, 0), trend.buckets.length - 1), scale.timed ? from : null];
  drawPlot();
}

function ask() {
  const address = scale.timed && selecting(pickedStretch());
  point(cursor, null);
  if (address) go(address);
}

const bucketAt = ({ clientX }) => scale.edges.findLastIndex((edge) => scale.x(edge) <= clientX - plot.getBoundingClientRect().left);

plot.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  plot.setPointerCapture(event.pointerId);
  point(bucketAt(event), null);
  point(cursor, cursor);
});
plot.addEventListener("pointermove", (event) => point(bucketAt(event)));
plot.addEventListener("pointerup", () => anchor !== null && ask());
for (const type of ["pointercancel", "pointerleave", "blur"]) plot.addEventListener(type, () => trend && point(null, null));
plot.addEventListener("keydown", (event) => {
  const at = cursor ?? trend.buckets.length;
  const next = { ArrowLeft: at - 1, ArrowRight: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: Infinity }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (next !== undefined) point(next, event.shiftKey ? anchor ?? cursor : null);
  else if (event.key === "Enter" && cursor !== null) ask();
  else if (event.key === "Escape") point(null, null);
  else return;
  event.preventDefault();
});
