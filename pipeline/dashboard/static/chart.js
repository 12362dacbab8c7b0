// An answer of /api/trend as lanes of bars or of a line, over one axis.
import { svg } from "./dom.js";
import { share, whole } from "./format.js";

const LABEL = 20;
const AXIS = 20;
const TICK_ROOM = 80;
const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86400e3];
const LENGTHS = [
  [100, 1, 2, 5], [1e3, 1, 2, 5, 10, 15, 30], [MINUTE, 1, 2, 5, 10, 15, 30], [HOUR, 1, 2, 3, 6, 12], [DAY, 1, 2, 7, 14, 28],
].flatMap(([unit, ...counts]) => counts.map((count) => count * unit));

const placeOf = (start) => (typeof start === "string" ? Date.parse(start) : start);

const commonDivisor = (a, b) => (b ? commonDivisor(b, a % b) : a);

/** Records that come once a minute, say, fill only every nth of finer buckets. Those are joined. */
export function atItsGrain(trend) {
  const filled = trend.buckets.flatMap((bucket, index) => (bucket.total ? [index] : []));
  const size = filled.length > 2 && typeof trend.covers.end === "string" ? filled.reduce(commonDivisor) : 1;
  if (size === 1) return trend;
  const buckets = trend.buckets.filter((_, index) => index % size === 0);
  return { ...trend, buckets, step_ms: trend.step_ms * size, isCoarse: true };
}

/** Where things are along the axis. A place is a time, or in a file without times a position. */
export function scaleOf({ buckets, covers, step_ms, isCoarse }, width) {
  const timed = typeof buckets[0].start === "string";
  const [first, last] = [covers.start, covers.end].map(placeOf);
  const starts = buckets.map((bucket) => placeOf(bucket.start));
  const edges = [...starts, timed ? starts.at(-1) + step_ms : last];
  const x = (place) => Math.min(Math.max((place - edges[0]) / (edges.at(-1) - edges[0]), 0), 1) * width;
  const isPartial = (index) => !isCoarse && Math.min(edges[index + 1], last) - Math.max(edges[index], first) < 0.95 * (edges[index + 1] - edges[index]);
  return { timed, edges, width, x, isPartial };
}

/** The least round number that is not below it. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return value > 0 ? power * [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((each) => each * power >= value * (1 - 1e-9)) : 1;
}

/** The least round length of time that is not below it, in milliseconds. */
export const roundLength = (least) => LENGTHS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;

function monthTicks(first, last, least) {
  const months = [1, 2, 3, 6].find((each) => each * 30 * DAY >= least) ?? 12 * Math.ceil(least / (365 * DAY));
  const found = [];
  for (const date = new Date(new Date(first).getFullYear(), 0); date < last; date.setMonth(date.getMonth() + months)) {
    if (date >= first) found.push([+date, date.toLocaleString([], { month: "short", year: "numeric" })]);
  }
  return found;
}

function ticks({ timed, edges, width }) {
  const [first, last] = [edges[0], edges.at(-1)];
  const least = ((last - first) * TICK_ROOM) / width;
  if (timed && least > 14 * DAY) return monthTicks(first, last, least);
  const step = timed ? roundLength(Math.max(least, 1e3)) : Math.ceil(roundUp(least));
  const offset = (time) => (timed ? new Date(time).getTimezoneOffset() * MINUTE : 0);
  const placeAt = (local) => local + offset(local + offset(local));
  const found = [];
  for (let local = Math.ceil((first - offset(first)) / step) * step; placeAt(local) < last; local += step) {
    const place = placeAt(local);
    if (place < first || place - offset(place) !== local) continue; // The clocks skip this time.
    const date = { month: "short", day: "numeric" };
    const time = { hour: "numeric", minute: "2-digit", second: step < MINUTE ? "2-digit" : undefined };
    found.push([place, timed ? new Date(local).toLocaleString([], { ...(local % DAY ? time : date), timeZone: "UTC" }) : whole(local)]);
  }
  return found;
}

function bars(values, y, { edges, x, isPartial }) {
  return values.map((value, index) => {
    const room = x(edges[index + 1]) - x(edges[index]);
    return value > 0 && svg("rect", {
      class: isPartial(index) ? "partial" : null, x: x(edges[index]), width: room - Math.min(room / 5, 2), y: y(value), height: y(0) - y(value),
    });
  });
}

/** In steps, since a value is that of its whole bucket. A null leaves a gap. */
function line(values, y, { edges, x }) {
  const runs = [[]];
  for (const [index, value] of values.entries()) {
    if (value === null) runs.push([]);
    else runs.at(-1).push([x(edges[index]), y(value)], [x(edges[index + 1]), y(value)]);
  }
  const drawn = runs.filter((run) => run.length);
  return [
    svg("path", { class: "area", d: drawn.map((run) => `M${run[0][0]},${y(0)} ${run.join(" ")} V${y(0)}`).join("") }),
    svg("path", { class: "line", d: drawn.map((run) => `M${run.join(" ")}`).join("") }),
  ];
}

/** A lane has a `label`, `values`, a `height` and a `kind`: volume, or a share's rate or support. */
function lane({ label, values, height, kind }, at, scale) {
  const isVolume = kind === "volume";
  const top = Math.min(roundUp(Math.max(...values)), isVolume ? Infinity : 1);
  const y = (value) => at + LABEL + (height - LABEL) * (1 - value / top);
  return svg("g", { class: kind },
    svg("line", { class: "grid", x2: scale.width, y1: y(top), y2: y(top) }),
    (isVolume ? bars : line)(values, y, scale),
    svg("line", { x2: scale.width, y1: y(0), y2: y(0) }),
    svg("text", { class: "label", y: at + LABEL - 6 }, label),
    svg("text", { class: "top", x: scale.width, y: at + LABEL - 6 }, (isVolume ? whole : share)(top)));
}

/** `bands` are pairs of a class and a stretch or null, to be shaded. */
export function chart(lanes, bands, scale) {
  const { width, x } = scale;
  const above = (count) => lanes.slice(0, count).reduce((sum, each) => sum + each.height, 0);
  const height = above(lanes.length);
  return svg("svg", { class: "chart", width, height: height + AXIS, "aria-hidden": true },
    svg("g", {}, bands.map(([kind, stretch]) => stretch && x(stretch[1]) > x(stretch[0])
      && svg("rect", { class: `band ${kind}`, x: x(stretch[0]), width: x(stretch[1]) - x(stretch[0]), y: LABEL, height: height - LABEL }))),
    lanes.map((each, index) => lane(each, above(index), scale)),
    svg("g", {}, ticks(scale).map(([place, label]) => x(place) < width - 7 * label.length && [
      svg("line", { x1: x(place), x2: x(place), y1: height, y2: height + AXIS - 4 }),
      svg("text", { x: x(place) + 4, y: height + AXIS - 5 }, label),
    ])));
}

export const ratios = (buckets, part, of) => buckets.map((bucket) => (bucket[of] ? bucket[part] / bucket[of] : null));
