// What stands above the tables: a card for each view, the filter, and why there is nothing to show.
import { addressWith, chosen, isFiltered } from "./address.js";
import { html } from "./dom.js";
import { age, moment, plural, stretch, threshold, whole } from "./format.js";
import { canAsk, held } from "./history.js";
import { leaving } from "./question.js";
import { name } from "./tables.js";

const NO_FILTER = { search: null, item: null, without: null, n: null };

const badge = (text, kind, title) => html("span", { class: `badge ${kind}`, title, "data-key": text }, text);

const fact = (label, value) => html("div", {}, html("dt", {}, label), html("dd", {}, value));

function about({ miner, targets }) {
  if (targets.length) return ["explains ", name(targets.join(", "))];
  return { window: held?.source !== "file" && "the latest stretch, in full", fading: "the old weighs less" }[miner];
}

function figures(report) {
  return [
    html("dl", {},
      fact(report.miner === "window" ? "transactions" : "total weight", whole(report.total)),
      fact(`${report.kind === "all" ? "frequent" : report.kind} itemsets`, whole(report.itemsets)),
      fact("threshold", threshold(report.min_support))),
    html("p", { class: "stretch" }, report.group !== null && html("b", {}, name(report.group), " · "), stretch(report)),
  ];
}

/** `now` is the server's, in seconds. A view that lacks the page's group opens at one of its own. */
export function viewCard(card, page, now) {
  const { view, report } = card;
  const isStalled = page.stalled_views.includes(view);
  const href = addressWith({ view, group: report?.group ?? (view === page.view ? page.group : null), n: null });
  const lacking = !card.groups ? "No report yet." : [plural(card.groups, "group"), page.group !== null && [", but not ", name(page.group)]];
  return html("section", { class: `card view ${card.miner ?? ""} ${isStalled ? "stalled" : ""}`, "data-key": view },
    html("h2", {},
      html("a", { href, "aria-current": view === page.view ? "true" : null }, view),
      html("small", {}, about(card))),
    html("p", { class: "age" },
      isStalled && badge("stalled", "down", "Transactions wait, and it has stopped reporting"),
      report && !report.complete && badge("incomplete", "warning", "Itemsets may be missing"),
      report && !report.final && badge("provisional", "", "Covers an unfinished slide"),
      report && held?.source !== "file" && html("span", { title: moment(card.sent * 1000) }, `Report ${whole(report.seq)}, ${age(now - card.sent)}`)),
    report ? figures(report) : html("p", { class: "stretch" }, lacking));
}

/** Each item that was clicked can be dropped, or turned from wanted to unwanted and back. */
export function filterBar() {
  const chips = [["item", "without", "With", "Exclude"], ["without", "item", "Without", "Require"]].map(([own, other, label, turn]) =>
    chosen().getAll(own).map((item, _, all) => {
      const dropped = { [own]: all.filter((each) => each !== item) };
      return html("span", { class: "filter", "data-key": item },
        `${label} `, html("b", {}, name(item)),
        html("a", { href: addressWith({ ...dropped, [other]: [...chosen().getAll(other), item] }) }, turn),
        html("a", { href: addressWith(dropped) }, "Remove"));
    }));
  return isFiltered() && [chips,
    html("span", { class: "muted" }, "The filter picks rows. Their figures are still of all transactions."),
    html("a", { href: addressWith(NO_FILTER) }, "Clear")];
}

export const notice = (title, ...advice) => [html("h2", {}, title), html("p", {}, advice)];

/** The demo's chapter, and the questions that it suggests. */
export const story = (page) => page.story && [
  html("span", {}, page.story),
  canAsk() && page.prompts.map(([label, query]) => html("a", { href: `?${query}`, "data-key": label }, label)),
];

/** For an address with a question. A view's figures would pass for its answer. */
export const whyNotAsked = () => notice(
  held ? "This question needs the token" : "This dashboard has no history to ask",
  html("a", { href: leaving() }, "Show the latest reports"));

export function whyNoReport(page) {
  if (!page.has_topics) {
    return notice(`No pipeline called ${page.name} has run here`, "Start it with ebbmine run, or check the dashboard's --name.");
  }
  if (page.view && !page.cards.some((card) => card.view === page.view)) {
    return notice(["No view called ", name(page.view)], "Pick one of those above.");
  }
  if (page.group !== null) return notice(["No report of ", name(page.group), " yet"], "Pick another group, or wait for its transactions.");
  return notice("No reports yet", "The first comes within seconds of the first transaction that the view takes.");
}
