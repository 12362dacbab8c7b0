// The answer to the address's question, from the history, in place of a view's latest report.
import { FILTER, QUESTION, chosen, queryOf } from "./address.js";
import { byId, fill, html } from "./dom.js";
import { plural, range, stretch, threshold, whole } from "./format.js";
import { Slot, fetchHistory, given, hasTimes, held, ofTheGroup } from "./history.js";
import { differencesPanel, reportPanels } from "./panels.js";
import { leaving } from "./question.js";
import { baseline, selected, wholeHistory } from "./stretches.js";
import { name } from "./tables.js";

/** A few large baskets hold millions of itemsets, which nobody waits for or reads. */
const MOST_ITEMSETS = 10000;
const WARM_UP_SHARE = 0.002;

const slots = { main: new Slot(), differences: new Slot() };
let isWarm = false;
let drawnFrom = [];

const questionOf = ({ url }) => new URL(url, location).searchParams;

const isCount = (text) => /^\d+$/.test(text);

/** Its tables are saved by asking the same again. */
const withCsv = (answer) => ({
  ...answer,
  csv(table, target) {
    const query = questionOf(answer);
    if (target) query.set("target", target);
    return `api/answer?${query}&table=${table}`;
  },
});

function summary(answer) {
  const { report } = answer.cards[0];
  const question = questionOf(answer);
  const before = hasTimes() && baseline(question);
  const [last, against] = ["last", "against"].map((each) => question.get(each));
  const covered = Date.parse(answer.covers.end);
  const hasNewer = hasTimes() && covered < Date.parse(held.end) && !(covered >= Date.parse(question.get("to")));
  return [
    html("h2", {}, plural(report.total, "transaction"), html("small", {}, `from the history, at a threshold of ${threshold(report.min_support)}`)),
    html("p", { class: "stretch" },
      html("span", { class: `key ${hasTimes() && selected(question) ? "selected" : ""}` }, isCount(last) && `The last ${whole(+last)} of `, stretch(answer.covers)),
      question.has("against") && html("span", { class: `key ${before ? "baseline" : ""}` }, `against ${plural(answer.baseline.total, "transaction")} `,
        isCount(against) ? "before them" : ["of ", before ? range(...before) : name(against)]),
      answer.baseline.total === 0 && html("span", { class: "badge warning" }, "empty baseline"),
      !ofTheGroup && html("span", { class: "key" }, "of all groups"),
      !report.complete && html("span", { class: "badge warning" }, "incomplete"),
      hasNewer && html("button", { class: "link", id: "refresh" }, "Include newer records")),
  ];
}

/** A first question loads compiled code, so a small one goes ahead while the user reads the timeline. */
export function warmUp() {
  if (isWarm) return;
  isWarm = true;
  const [start, end] = wholeHistory();
  const length = `${Math.ceil((end - start) * WARM_UP_SHARE)}ms`;
  const recent = hasTimes() ? { last: length, against: length } : { last: 2000 }; // A count reads all of the history.
  fetchHistory(`api/answer?${queryOf([], { ...recent, target: given("target"), "max-itemsets": 100 })}`).catch(() => {});
}

export function forgetAnswer() {
  for (const slot of Object.values(slots)) slot.clear();
  drawnFrom = [];
}

/** With a target, what differs is a second question, which waits for the first. */
export function renderAnswer(width, isDrawn) {
  const version = held.indexing && held.rows;
  const more = { rules: !chosen().has("target") && !chosen().has("against"), "max-itemsets": !chosen().has("max-itemsets") && MOST_ITEMSETS };
  const answerTo = (slot, names) => slot.answerTo(`api/answer?${queryOf([...names, ...FILTER, "n"], more)}`, version);
  isWarm = true;
  const main = answerTo(slots.main, QUESTION);
  const isGood = Boolean(main) && !main.error;
  const [isCompared, isExplained] = ["against", "target"].map((each) => isGood && questionOf(main).has(each));
  if (slots.main.isBusy) slots.differences.clear();
  const differences = isCompared && (!isExplained ? main
    : !slots.main.isBusy && answerTo(slots.differences, QUESTION.filter((each) => each !== "target")));

  byId("answer").hidden = false;
  byId("answer").setAttribute("aria-busy", slots.main.isBusy);
  fill("views");
  fill("summary",
    html("div", { role: "status" }, isGood ? summary(main)
      : slots.main.isBusy ? html("h2", {}, "Reading the history…") : [html("h2", {}, "No answer"), html("p", { class: "down" }, name(main.error, 1000))]),
    html("a", { class: "button", href: leaving() }, held.source === "file" ? "Back to the report" : "Back to live"));
  fill("notice");
  if (isDrawn && drawnFrom[0] === main && drawnFrom[1] === differences) return;
  drawnFrom = [main, differences];
  fill("panels", isGood && reportPanels(withCsv(main), width, isCompared && differencesPanel(differences && withCsv(differences))));
}

addEventListener("click", ({ target }) => {
  if (target.id !== "refresh") return;
  forgetAnswer();
  dispatchEvent(new Event("answered"));
});
