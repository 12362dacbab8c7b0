// The cards that hold the chosen view's tables, each with its count, its CSV, or why it is empty.
import { addressWith, chosen, isFiltered } from "./address.js";
import { empty, html } from "./dom.js";
import { plural, share, threshold, whole } from "./format.js";
import { graph } from "./graph.js";
import { held } from "./history.js";
import { causesTable, changesTable, differencesTable, itemsetsTable, name, pairsTable, rulesTable } from "./tables.js";

const MORE = 5;
const MOST_ROWS = 5000;

/** `page` is a view's or an answer's. `table` names it to `page.csv`. `body` is only called if there are rows. */
function panel(page, { table, target, id = target ? null : table, title, about, extra, notes, noun = "row", list, body, none }) {
  const { view, group } = page;
  const { rows, count } = list;
  const file = [view, group, table, target].filter(Boolean).join("-");
  const more = list.more ?? addressWith({ n: Math.min(Math.max(rows.length, 40) * MORE, MOST_ROWS) });
  return html("section", { class: `card ${target ? "causes" : ""}`, id, "data-key": target ? `of ${target}` : id },
    html("div", { class: "heading" }, html("h2", {}, title, html("small", {}, about)), extra),
    html("p", { class: "notes" }, notes),
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": target ? `Causes of ${target}` : title },
      count ? body(rows) : empty(whyEmpty(page, list) ?? none)),
    count > 0 && html("footer", {},
      html("span", {}, rows.length < count ? `${whole(rows.length)} of ${plural(count, noun)}` : plural(count, noun),
        list.complete === false && ", and others may be missing"),
      rows.length < Math.min(count, MOST_ROWS) && html("a", { href: more, "data-key": "more" }, "Show more"),
      html("a", { href: page.csv(table, target), download: `${file}.csv`, "data-key": "csv" }, "Save as CSV")));
}

const cardOf = (page, view) => page.cards.find((card) => card.view === view);

function whyEmpty(page, list) {
  if (list.why) return list.why;
  if (!list.held && !cardOf(page, page.view).report.total) return "No transaction is in this stretch.";
  return isFiltered() ? "No row passes the filter." : null;
}

function causeNotes({ cutoff, chronic, restating, left_out, sample }) {
  const notes = [
    ["The percentile is", cutoff === null ? [] : [cutoff.toLocaleString("en", { maximumSignificantDigits: 15 })]],
    ["Counted in one shard, which has", sample ? [threshold(sample)] : []],
    ["Chronic, as in the baseline:", chronic.map((items) => items.join(" + "))],
    ["May only restate the target:", restating],
    ["Left out, as ids or times:", left_out],
  ];
  return notes.map(([label, names]) => names.length > 0 && html("span", {}, `${label} `, html("b", {}, names.map((each, index) => [index && ", ", name(each)]))));
}

function causesPanel(page, list) {
  const { target, rate, hits, leading } = list;
  const verdict = leading ? plural(leading, "likely cause") : `no ${list.chronic.length ? "new " : ""}cause stands out`;
  const before = page.baseline?.rates[target];
  return panel(page, {
    table: "rules", target, list, body: causesTable, notes: causeNotes(list),
    title: rate === null ? name(target) : [html("strong", {}, share(rate)), html("span", {}, "have ", name(target), typeof before === "number" && `, against ${share(before)}`)],
    about: hits === null ? verdict : `${plural(hits, "transaction")}, and ${verdict}`,
    none: "No rule for it passes the thresholds. It may be in too few transactions, or in none.",
  });
}

function itemsetsPanel(page) {
  const cards = [page.view, page.beside].map((view) => cardOf(page, view)).filter(Boolean);
  const { complete, filtered, min_support } = cards[0].report;
  const hasTrends = page.itemsets.rows.some((row) => row.measures[0].trend.length > 1);
  return panel(page, {
    table: "itemsets", title: "Top combinations", about: `share of transactions${hasTrends ? ", and its trend" : ""}`,
    list: page.itemsets, body: (rows) => itemsetsTable(rows, cards),
    none: complete && !filtered ? `No combination of items reaches the threshold of ${threshold(min_support)}.`
      : `The list was ${filtered ? "filtered" : "cut short"}, and has no combination of items.`,
  });
}

function pairsPanel(page, width) {
  const form = chosen().get("pairs") === "table" ? "Table" : "Graph";
  const forms = [["Graph", null], ["Table", "table"]].map(([label, pairs]) =>
    html("a", { href: addressWith({ pairs }), "aria-current": label === form || null }, label));
  const { edges, countable } = page.pairs;
  const drawn = form === "Graph" && graph(edges, width);
  return panel(page, {
    table: "pairs", noun: "pair", title: "What goes together", about: drawn && "thicker is more often, darker is further from chance",
    extra: html("span", { class: "switch" }, forms),
    list: drawn ? { ...page.pairs, rows: drawn.shown, more: addressWith({ pairs: "table" }) } : page.pairs,
    body: (rows) => drawn.picture ?? pairsTable(rows),
    none: countable ? "No pair is clearly above chance." : "This list leaves out the counts that tell a pair from chance.",
  });
}

const rulesPanel = (page, list) => panel(page, {
  table: "rules", title: "Rules", about: "best first", body: rulesTable, none: "No rule passes the thresholds.",
  list: list ?? { rows: [], count: 0, why: "No rules came with this report. They need --rules, or rules = true in the view." },
});

/** `sought` is null where the pipeline does not say. */
function whyNoChanges(miner, sought) {
  if (miner === "fading") return "Only a view with a window looks for changes.";
  if (sought === false && held?.source === "file") return "In a file, changes need --window and --changes.";
  if (sought === false) return "This view does not look for changes: they are turned off.";
  return sought ? "No change has stood out from chance. None is looked for until the window is full." : "No change has come.";
}

function changesPanel(page) {
  const why = !page.changes.held && whyNoChanges(cardOf(page, page.view).miner, page.changes.sought);
  return panel(page, {
    table: "changes", title: "Changes", about: "newest first", list: { ...page.changes, why }, body: changesTable,
  });
}

/** Of an answer that has a baseline and no target, or of none while that is being found. */
export function differencesPanel(answer) {
  const list = answer?.changes ?? { rows: [], count: 0, why: answer?.error ?? "Reading the history…" };
  return panel(answer || {}, {
    table: "changes", id: "differences", title: "What differs", about: "share of transactions, the clearest first",
    list, body: differencesTable,
    none: answer?.baseline?.total ? "Nothing differs from the baseline by more than chance." : "No transaction is in the baseline.",
  });
}

/** `width` is that of a card's inside. An answer from the history has `covers`, and perhaps `differences`. */
export function reportPanels(page, width, differences) {
  const causes = page.rules.filter((each) => each.target);
  const rules = page.rules.find((each) => !each.target);
  return [
    causes.map((list) => causesPanel(page, list)),
    differences,
    itemsetsPanel(page),
    pairsPanel(page, width),
    (rules || !(causes.length || differences)) && rulesPanel(page, rules),
    !page.covers && changesPanel(page),
  ];
}
