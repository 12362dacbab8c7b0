// What a click on an item opens: its trend, what goes with it, examples, and the next questions.
import { RECORDS, STRETCH, addressWith, chosen, go, isPercentile, queryOf } from "./address.js";
import { atItsGrain, chart, ratios, scaleOf } from "./chart.js";
import { byId, empty, fill, html } from "./dom.js";
import { moment, plural, share, shortened, stretch, whole } from "./format.js";
import { Slot, allGiven, asking, canAsk, given } from "./history.js";
import { conditionFor, excluding, requiring } from "./question.js";
import { name, suggestionsTable } from "./tables.js";
import { bands, targetOf, trendQuery } from "./timeline.js";

const EXAMPLES = 10;
const SUGGESTIONS = 5;
const ITEMS_OF_AN_EXAMPLE = 16;
const CLOSED = { about: null, failing: null };
const dialog = byId("details");
const slots = { trend: new Slot(), suggestions: new Slot(), examples: new Slot() };

const button = (label, href) => html("a", { class: "button", href, "data-key": label }, label);

const aboutQuery = (more) => queryOf(STRETCH, { ...allGiven(RECORDS), ...more });

const isTarget = (item, targets = given("target")) => targets.includes(item) || targets.includes(conditionFor(item));

/** `body` gets the slot's answer, once that is there and is no refusal. */
function part(key, title, url, body, extra) {
  const answer = slots[key].answerTo(url);
  const isThere = !slots[key].isBusy;
  return html("section", { id: key, "data-key": key },
    html("div", { class: "heading" }, html("h3", {}, title), extra),
    isThere && !answer.error ? body(answer) : empty(isThere ? answer.error : "Reading the history…"));
}

function trendOf(answer, width) {
  const { buckets, covers } = answer;
  const sum = (field) => buckets.reduce((all, bucket) => all + bucket[field], 0);
  if (!sum("count")) return empty("It is in no transaction of the timeline.");
  const target = !chosen().getAll("about").some((item) => isTarget(item, [targetOf(answer)])) && targetOf(answer);
  const lanes = [
    { label: "Share of transactions", values: ratios(buckets, "count", "total"), height: 84, kind: "support" },
    target && { label: `Rate of ${shortened(target, 24)} among them`, values: ratios(buckets, "target", "count"), height: 84, kind: "rate" },
  ].filter(Boolean);
  return [
    html("p", {}, `${whole(sum("count"))} of ${plural(sum("total"), "transaction")}: ${share(sum("count") / sum("total"))}`),
    html("p", { class: "stretch" }, stretch(covers)),
    chart(lanes, bands(), scaleOf(answer, width)),
  ];
}

function suggestionsOf({ recommendations, covers }) {
  return [
    html("p", { class: "stretch" }, stretch(covers)),
    recommendations.length ? suggestionsTable(recommendations, chosen().getAll("about").length > 1) : empty("There is none for it in this stretch."),
  ];
}

function example({ time, items, file, line, topic, partition, offset }, wanted) {
  const place = topic ? [name(topic), `, partition ${partition}, offset ${offset}`] : line && [file && [name(file), ", "], `line ${line}`];
  const others = items.filter((item) => !wanted.includes(item));
  const hidden = new Set(others.slice(ITEMS_OF_AN_EXAMPLE));
  const chip = (item) => html("span", { class: `item ${wanted.includes(item) ? "wanted" : ""}` }, name(item));
  return html("li", {},
    html("p", { class: "stretch" }, time && html("b", {}, moment(time)), time && place && " · ", place),
    items.filter((item) => !hidden.has(item)).map(chip),
    hidden.size > 0 && html("details", {}, html("summary", {}, `and ${whole(hidden.size)} more`), [...hidden].map(chip)));
}

function examplesPart(items) {
  const [first] = given("target");
  const target = !items.some((item) => isTarget(item, [first])) && !isPercentile(first) && first; // An item's condition takes no percentile.
  const failing = target && chosen().has("failing") ? [target] : [];
  const choice = (label, value) => html("a", { href: addressWith({ failing: value }), "aria-current": chosen().get("failing") === value || null }, label);
  return part("examples", "Examples", `api/examples?${aboutQuery({ item: [...items.map(conditionFor), ...failing], limit: EXAMPLES })}`,
    ({ examples, covers }) => [
      html("p", { class: "stretch" }, `${stretch(covers)}, newest first`),
      examples.length ? html("ol", {}, examples.map((each) => example(each, [...items, ...failing]))) : empty("There is none in this stretch."),
    ],
    target && html("span", { class: "switch" }, choice("Any", null), choice(["With ", name(shortened(target, 20))], "1")));
}

export function renderDetails() {
  const items = canAsk() ? chosen().getAll("about") : [];
  if (!items.length) {
    for (const slot of Object.values(slots)) slot.clear();
    return dialog.close();
  }
  if (!dialog.open) dialog.showModal();
  const width = byId("about").clientWidth;
  const [only] = items.length === 1 ? items : [];
  fill("about-title", items.map((item, index) => [index && " + ", name(item)]));
  const trend = part("trend", "Trend", `api/trend?${trendQuery(width, { item: items.map(conditionFor) })}`, (answer) => trendOf(atItsGrain(answer), width));
  const examples = examplesPart(items);
  const suggestions = part("suggestions", "Suggestions", `api/suggestions?${aboutQuery({ item: items, exclude: given("exclude"), limit: SUGGESTIONS })}`, suggestionsOf);
  fill("about",
    html("p", { class: "actions" },
      button("Filter by it", requiring(items)),
      only && button("Exclude it", excluding(only)),
      only && !isTarget(only) && button("Explain it", asking({ target: conditionFor(only) }))),
    trend,
    given("target").length ? [examples, suggestions] : [suggestions, examples]);
}

const close = () => go(addressWith(CLOSED));

byId("close").addEventListener("click", close);
dialog.addEventListener("click", ({ target }) => target === dialog && close());
dialog.addEventListener("close", () => !dialog.open && canAsk() && chosen().has("about") && close());
