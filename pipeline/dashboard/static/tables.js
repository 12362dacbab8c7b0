// The tables. Each function takes a piece of /api/page and gives elements.
import { addressWith, chosen } from "./address.js";
import { html, svg } from "./dom.js";
import { amount, moment, pValue, share, shortened, times, whole } from "./format.js";
import { canAsk, opening } from "./history.js";

const LONGEST_NAME = 160;
const OUTCOMES = { returned: "back to normal", settled: "the new normal" };
const STANDINGS = { cause: "Likely causes", variation: "Variations, and weaker rules", chance: "Could be chance" };
const AGAINST_A_BASELINE = { ...STANDINGS, cause: "Likely causes of what is new", chance: "Not new, or could be chance" };

/** Users' text, in its own direction. */
export const name = (text, most = LONGEST_NAME) => html("bdi", { dir: "auto" }, shortened(text, most));

const chips = (items) => items.map((item) =>
  html("a", { class: "item", href: opening(item), draggable: false, "aria-current": chosen().has("item", item) || null }, name(item)));

/** The arrow stays on the line of what it points to. */
const then = (items) => html("span", { class: "then" }, words("→"), chips(items));

/** Opens the items of a row together. `failing` starts at the examples that meet the target. */
const together = (items, failing = null) => canAsk() && items.length > (failing ? 0 : 1) && html("a", {
  class: "open", href: addressWith({ about: items, failing }), "aria-label": `Details of ${items.join(" + ")}`,
}, "Details");

/** Two shares on one scale, the baseline's above the other. */
function compared(before, now, top) {
  const bar = (kind, value, y) => svg("rect", { class: kind, y, height: 7, rx: 1.5, width: value ? `${Math.max((100 * value) / top, 1)}%` : 0 });
  return svg("svg", { class: "compared", "aria-hidden": true }, bar("baseline", before, 1), bar("selected", now, before === undefined ? 5 : 9));
}

/** A column is a heading, a function from a row to its cell, and perhaps a class. */
function tableRow([first, ...figures], row, key) {
  return html("tr", { "data-key": JSON.stringify(key), class: row.standing ?? null },
    html("td", {}, first[1](row)),
    figures.map(([heading, cell, kind = ""]) => html("td", { class: `figure ${kind}`, "data-label": heading }, cell(row))));
}

const table = (columns, rows) =>
  html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([heading, , kind = ""], index) => html("th", { class: index ? `figure ${kind}` : null }, heading)))),
    html("tbody", {}, rows));

/** The column of `--value-field`, if the rows have one. */
const values = (rows) => ("value" in rows[0] ? [["Value", ({ value }) => (value === null ? "–" : amount(value))]] : []);

const plainTable = (columns, rows, keyOf) => table(columns, rows.map((row) => tableRow(columns, row, keyOf(row))));

const measured = (picture, value) => html("span", { class: "measure" }, picture, html("span", {}, share(value)));

/** The lines of a row share `top`, and start at zero, so that they can be compared. */
function sparkline(values, top, longest) {
  if (values.length < 2) return null;
  const step = 100 / (longest - 1);
  const points = values.map((value, index) => [100 - (values.length - 1 - index) * step, 22 - (value / top) * 20]);
  const line = points.map((point) => point.map((each) => each.toFixed(1)).join(",")).join(" ");
  return svg("svg", { class: "trend", viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `${points[0][0].toFixed(1)},24 ${line} 100,24` }),
    svg("polyline", { points: line }));
}

/** `cards` are of the chosen view, and of the one beside it if there is one. */
export function itemsetsTable(rows, cards) {
  const measures = cards.map((card, index) => {
    const longest = Math.max(...rows.map((row) => row.measures[index]?.trend.length ?? 0));
    const cell = (row) => {
      const measure = row.measures[index];
      const top = Math.max(...row.measures.flatMap((each) => each?.trend ?? [])) || 1;
      if (!measure) return html("span", { class: "muted" }, "not listed");
      return measured(sparkline(measure.trend, top, longest), measure.support);
    };
    return [cards.length > 1 ? card.view : "Support", cell, card.miner];
  });
  return plainTable([["Items", (row) => [chips(row.items), together(row.items)]], ...values(rows), ...measures], rows, (row) => row.items);
}

export const pairsTable = (pairs) => plainTable([
  ["Pair", (pair) => [chips(pair.items), together(pair.items)]],
  ["Support", (pair) => share(pair.support)],
  ["Lift", (pair) => times(pair.lift)],
], pairs, (pair) => pair.items);

export const rulesTable = (rules) => plainTable([
  ["If, then", (rule) => [chips(rule.antecedent), then(rule.consequent), together([...rule.antecedent, ...rule.consequent])]],
  ["Confidence", (rule) => share(rule.confidence)],
  ["Lift", (rule) => times(rule.lift)],
  ["Support", (rule) => share(rule.support)],
  ...values(rules),
], rules, (rule) => [rule.antecedent, rule.consequent]);

/** With a target, a rule's support is the share of the target's transactions that it explains. */
export function causesTable(rules) {
  const isCompared = "baseline" in rules[0];
  const top = Math.max(...rules.flatMap((rule) => [rule.confidence, rule.baseline ?? 0]));
  const columns = [
    ["Where", (rule) => [chips(rule.antecedent), together(rule.antecedent, "1")]],
    ["Rate there", (rule) => measured(compared(rule.baseline, rule.confidence, top), rule.confidence)],
    isCompared && ["In the baseline", (rule) => (rule.baseline === null ? "new" : share(rule.baseline))],
    ["Risk ratio", (rule) => times(rule.risk_ratio)],
    ["Explains", (rule) => share(rule.support)],
    ["Count", (rule) => whole(rule.count)],
    ...values(rules),
    ["p-value", (rule) => pValue(rule.p_value)],
  ].filter(Boolean);
  const heading = (standing) => html("tr", { class: "standing", "data-key": standing },
    html("th", { colspan: columns.length, scope: "colgroup" }, (isCompared ? AGAINST_A_BASELINE : STANDINGS)[standing]));
  return table(columns, rules.map((rule, index) =>
    [rule.standing !== rules[index - 1]?.standing && heading(rule.standing), tableRow(columns, rule, rule.antecedent)]));
}

const words = (text) => html("span", { class: "muted words" }, text);

/** A rate, a volume or a difference has no colour of good or bad news, since it may be either. */
function whatChanged({ change, measure, items, target, where }, isDifference = false) {
  const rising = ["appeared", "surged", "rose"].includes(change);
  const colour = isDifference ? "" : measure !== "support" ? "warning" : rising ? "up" : "down";
  const segment = items.filter((item) => item !== target);
  return [
    html("span", { class: `change ${colour}` }, `${rising ? "▲" : "▼"} ${change}`),
    measure === "volume" && words("transactions in a slide"),
    target && [words("rate of"), chips([target]), segment.length > 0 && words("in")],
    chips(segment),
    where.length > 0 && [words("most in"), chips(where)],
    together(segment, target && "1"),
  ];
}

function fromTo({ measure, baseline, support }) {
  const figure = measure === "volume" ? whole : share;
  return [html("span", { class: "muted" }, `${figure(baseline)} → `), figure(support)];
}

const when = ({ time, seq, outcome }) =>
  [time ? moment(time) : `report ${whole(seq)}`, outcome && html("b", {}, OUTCOMES[outcome])];

export const changesTable = (changes) =>
  plainTable([["Change", whatChanged], ["From, to", fromTo], ["When", when, "muted when"]], changes, (event) => [event.id, event.part]);

export function differencesTable(changes) {
  const top = Math.max(...changes.flatMap(({ baseline, support }) => [baseline, support]));
  return plainTable([
    ["Change", (each) => whatChanged(each, true)],
    ["Here", ({ baseline, support }) => measured(compared(baseline, support, top), support)],
    ["In the baseline", (each) => share(each.baseline)],
  ], changes, (each) => each.items);
}

/** The figures are those of a rule from one item, which is named if `ofSeveral`. */
export const suggestionsTable = (suggestions, ofSeveral) => plainTable([
  [ofSeveral ? "If, then" : "Item", ({ rule, item }) => (ofSeveral ? [chips(rule.antecedent), then([item])] : chips([item]))],
  ["Confidence", ({ rule }) => share(rule.confidence)],
  ["Lift", ({ rule }) => times(rule.lift)],
], suggestions, (each) => each.item);
