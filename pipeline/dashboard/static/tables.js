// The cards that hold figures. Each function takes a piece of /api/page and gives elements.
import { empty, html, moment, share, svg, times, whole } from "./dom.js";

export const MINERS = { window: "Window", fading: "Fading" };

const chips = (items) =>
  items.map((item) => html("button", { type: "button", class: "item", "data-item": item, title: item }, item));

const figure = (...children) => html("td", { class: "figure" }, ...children);

const table = (headings, rows) =>
  html("table", {},
    html("thead", {}, html("tr", {}, headings.map(([text, kind = ""]) => html("th", { class: kind }, text)))),
    html("tbody", {}, rows));

export function minerCard(miner, report) {
  const about = miner === "window" ? "the latest stretch, counted in full" : "all history, the old weighing less";
  const title = html("h2", {}, `${MINERS[miner]} miner`, html("small", {}, about));
  if (!report) return [title, empty("No report yet.")];
  if (!report.final) title.append(html("span", { class: "badge", title: "Covers an unfinished slide" }, "provisional"));
  if (!report.complete) title.append(html("span", { class: "badge warning", title: "Itemsets may be missing" }, "incomplete"));
  const fact = (label, value) => html("div", {}, html("dt", {}, label), html("dd", {}, value));
  return [title, html("dl", {},
    fact(miner === "window" ? "transactions" : "total weight", whole(report.total)),
    fact(`${report.kind === "all" ? "frequent" : report.kind} itemsets`, whole(report.itemsets)),
    fact("threshold", share(report.min_support)),
    fact(`report ${whole(report.seq)}`, report.time ? moment(report.time) : `at ${whole(report.end)}`))];
}

/** Both miners' lines of a row share `top`, and start at zero, so that they can be compared. */
function sparkline(values, top, longest) {
  if (values.length < 2) return null;
  const step = 100 / (longest - 1);
  const points = values.map((value, index) => [100 - (values.length - 1 - index) * step, 22 - (value / top) * 20]);
  const line = points.map((point) => point.map((each) => each.toFixed(1)).join(",")).join(" ");
  return svg("svg", { class: "trend", viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `${points[0][0].toFixed(1)},24 ${line} 100,24` }),
    svg("polyline", { points: line }));
}

export function itemsetsTable(rows) {
  const miners = Object.keys(MINERS);
  const longest = (miner) => Math.max(...rows.map((row) => row[miner]?.trend.length ?? 0));
  return table([["Items"], ...miners.map((miner) => [MINERS[miner], `figure ${miner}`])], rows.map((row) => {
    const top = Math.max(...miners.flatMap((miner) => row[miner]?.trend ?? [])) || 1;
    return html("tr", {}, html("td", {}, chips(row.items)), miners.map((miner) =>
      html("td", { class: `figure ${miner}` }, row[miner]
        ? html("span", { class: "measure" }, sparkline(row[miner].trend, top, longest(miner)),
          html("span", {}, share(row[miner].support)))
        : html("span", { class: "muted", title: "Not in this miner's report" }, "–"))));
  }));
}

/** With a target, a rule's support is the share of the target's transactions that it explains. */
export function rulesTable(rules, target) {
  const [subject, strength, reach] = target ? ["Likely cause", "Risk ratio", "Explains"] : ["If, then", "Lift", "Support"];
  const headings = [[subject], ["Confidence", "figure"], [strength, "figure"], [reach, "figure optional"]];
  return table(headings, rules.map((rule) => html("tr", {},
    html("td", {}, chips(rule.antecedent), html("span", { class: "muted arrow" }, "→"), chips(rule.consequent)),
    figure(`${Math.round(rule.confidence * 100)}%`),
    figure(times(target ? rule.risk_ratio : rule.lift)),
    html("td", { class: "figure optional" }, share(rule.support)))));
}

export function changesTable(changes) {
  return table([["Change"], ["From, to", "figure"], ["When", "figure optional"]], changes.map((event) => {
    const rising = ["appeared", "surged"].includes(event.change);
    const label = html("span", { class: `change ${rising ? "up" : "down"}` }, `${rising ? "▲" : "▼"} ${event.change}`);
    return html("tr", {},
      html("td", {}, label, chips(event.items)),
      figure(html("span", { class: "muted" }, `${share(event.baseline)} → `), share(event.support)),
      html("td", { class: "figure muted optional" }, event.time ? moment(event.time) : `report ${whole(event.seq)}`));
  }));
}
