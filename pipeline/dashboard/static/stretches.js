// The stretches that the address names, as [start, end] in milliseconds, and as they are typed.
import { STRETCH, chosen, isCondition, without } from "./address.js";
import { asking, given, held } from "./history.js";

const UNITS = { w: 604800e3, d: 86400e3, h: 3600e3, m: 60e3, s: 1e3, ms: 1 };
const LENGTH = /(\d+(?:\.\d+)?)\s*(ms|[wdhms])/g;
const BASELINE_LENGTHS = 4;

export const iso = (time) => new Date(time).toISOString().replace(".000Z", "Z");

export const lengthOf = (text) => [...text.matchAll(LENGTH)].reduce((sum, [, count, unit]) => sum + count * UNITS[unit], 0);

export const wholeHistory = () => [held.start, held.end].map(Date.parse);

const valid = (stretch) => (stretch[0] < stretch[1] ? stretch : null);

/** Of `T..T`, or of a length that ends at `end`. */
function stretchOf(text, end) {
  if (!text || isCondition(text)) return null;
  return valid(text.includes("..") ? text.split("..").map(Date.parse) : [end - lengthOf(text), end]);
}

export function selected(query = chosen()) {
  const [start, end] = wholeHistory();
  if (query.has("last")) return stretchOf(query.get("last"), end);
  if (!query.has("from") && !query.has("to")) return null;
  return valid([query.has("from") ? Date.parse(query.get("from")) : start, query.has("to") ? Date.parse(query.get("to")) : end]);
}

export const baseline = (query = chosen()) => stretchOf(query.get("against"), selected(query)?.[0]);

export const zoomed = () => stretchOf(chosen().get("zoom"), wholeHistory()[1]);

/** Some lengths of the stretch just before it. Where the history has too little there, after it. */
function baselineFor([from, to]) {
  const [start, end] = wholeHistory();
  const most = BASELINE_LENGTHS * (to - from);
  const [before, after] = [Math.min(most, from - start), Math.min(most, end - to)];
  if (before < (to - from) / 4 && after > before) return `${iso(to)}..${iso(to + after)}`;
  const unit = Object.keys(UNITS).slice(1).find((each) => before % UNITS[each] === 0 || before >= 10 * UNITS[each]);
  return before > 0 ? `${Math.floor(before / UNITS[unit])}${unit}` : null;
}

/** The address that asks about a stretch. A baseline that is a condition stays. */
export function selecting([from, to], more = {}) {
  const start = Math.max(from, wholeHistory()[0]); // What is before it may have expired.
  const against = given("against").find(isCondition) ?? baselineFor([start, to]);
  return asking({ ...without(STRETCH), from: iso(start), to: iso(to), against, ...more });
}

const eachTime = (text, convert) =>
  (text.includes("..") && !isCondition(text) ? text.split("..").map((each) => convert(each.trim())).join("..") : text);

/** With its times on the reader's clock. */
export const asTyped = (text) => eachTime(text, (each) => {
  const time = new Date(each);
  return Number.isNaN(+time) ? each : iso(time - time.getTimezoneOffset() * UNITS.m).replace("T", " ").replace(/(:00)?Z$/, "");
});

/** A date alone stands for its day. */
export function asRange(text) {
  const day = /^\d{4}-\d\d-\d\d$/.test(text) && Date.parse(text);
  return day ? `${text}..${iso(day + UNITS.d).slice(0, 10)}` : text;
}

/** The way back. What is no date is left for the server to refuse. */
export const fromTyped = (text) => eachTime(text, (each) => {
  const time = /^\d{4}-\d\d-\d\d/.test(each) && Date.parse(each.length > 10 ? each.replace(" ", "T") : `${each}T00:00`);
  return time ? iso(time) : each;
});
