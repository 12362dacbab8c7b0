// The form that shows the question and changes it, and the one that takes a token.
import { INHERITED, QUESTION, RECORDS, addressWith, chosen, exactly, go, isAsking, isCondition, without } from "./address.js";
import { byId, fill, html } from "./dom.js";
import { allGiven, asking, canAsk, given, hasTimes, held, needsToken } from "./history.js";
import { asRange, asTyped, fromTyped } from "./stretches.js";
import { name } from "./tables.js";

const OPPOSITES = { "=": "!=", "~": "!~", ">=": "<", "<": ">=" };
const form = byId("question");

/** The field, operator and value of the condition for an item or a range, if it is about one of the history's fields. */
function partsOf(item) {
  const [, field, operator, value] = /^(.+?)(>=|<|=)(.*)$/s.exec(item) ?? [];
  if (!held.fields.some((each) => each.toLowerCase() === field?.toLowerCase())) return null;
  return [field, operator === "=" ? exactly(value) : operator, value];
}

export const conditionFor = (item) => partsOf(item)?.join("") ?? item;

const adding = (name, values) => ({ [name]: [...new Set([...given(name), ...values])] });

/** A plain item chooses whole baskets. As a condition it would keep only its own order lines. */
export const requiring = (items) => asking({
  ...adding("where", items.filter(partsOf).map(conditionFor)),
  ...adding("holding", items.filter((item) => !partsOf(item))),
});

export function excluding(item) {
  const [field, operator, value] = partsOf(item) ?? [];
  return asking(field ? adding("where", [field + OPPOSITES[operator] + value]) : adding("holding", [`!${item}`]));
}

function typed() {
  const [target, from, to, last, against, threshold] = ["target", "from", "to", "last", "against", "min-support"].map((each) => given(each)[0] ?? "");
  return { target, where: "", stretch: from || to ? asTyped(`${from}..${to}`) : last, against: asTyped(against), threshold };
}

function chip(parameter, text) {
  const isLacking = parameter === "holding" && text.startsWith("!");
  const label = isLacking ? "Without" : { where: "Where", holding: "With", target: "Also explain" }[parameter] ?? parameter;
  const href = asking({ [parameter]: given(parameter).filter((each) => each !== text), ask: isAsking() ? chosen().get("ask") : "all" });
  return html("span", { class: "filter", "data-key": `${parameter} ${text}` },
    `${label} `, html("b", {}, name(isLacking ? text.slice(1) : text.replace(/~(?=[-+.\d]+$)/, "="))), html("a", { href, "aria-label": `Remove ${text}` }, "Remove"));
}

let filledFor = null;

/** What is being typed stays until the question itself changes. */
export function renderQuestion() {
  byId("token").hidden = !needsToken();
  byId("explore").hidden = !canAsk();
  if (!canAsk()) return;
  const question = JSON.stringify([typed(), allGiven(RECORDS)]);
  if (question !== filledFor) for (const [field, value] of Object.entries(typed())) form.elements[field].value = value;
  filledFor = question;
  form.elements.stretch.placeholder = hasTimes() ? "All. Or 1h, TIME..TIME" : "All. Or the last 5000";
  fill("fields", held.fields.map((field) => html("option", { value: field })));
  fill("conditions", [...RECORDS, ...INHERITED, "target"].map((parameter) =>
    given(parameter).slice(parameter === "target" ? 1 : 0).map((text) => chip(parameter, text))));
}

export const leaving = () => addressWith(without(["ask", ...QUESTION, "about", "failing", "n"]));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const [before, now] = [typed(), Object.fromEntries([...new FormData(form)].map(([field, text]) => [field, text.trim()]))];
  const [from, to] = fromTyped(asRange(now.stretch)).split("..");
  const changes = {
    target: [now.target, ...given("target").slice(1)],
    ...adding(isCondition(now.where) ? "where" : "holding", [now.where]),
    "min-support": now.threshold,
    // The reader's clock shows an hour twice each year, so only what was changed is read from it.
    ...(now.stretch !== before.stretch && (to === undefined ? { from: null, to: null, last: from } : { from, to, last: null })),
    ...(now.against !== before.against && { against: fromTyped(asRange(now.against)) }),
  };
  filledFor = null;
  go(asking({ ...changes, ask: Object.values(now).some(Boolean) ? null : "all" }));
});

byId("token").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.token = event.target.elements.token.value.trim();
  event.target.reset();
  fill("refusal");
  go(location.search);
});
addEventListener("refused", () => fill("refusal", "That token was refused."));
