// The address holds all that the user has chosen, so it can be shared, and Back undoes a step.

export const FILTER = ["search", "item", "without"];
export const STRETCH = ["from", "to", "last"];
export const RECORDS = ["where", "holding"];
/** Settings that have no field in the form. A view may bring them. */
export const INHERITED = ["per", "exclude", "include", "kind", "min-count", "min-confidence", "min-lift", "min-size", "max-size", "max-itemsets"];
export const QUESTION = [...STRETCH, ...RECORDS, ...INHERITED, "target", "against", "min-support"];

export const chosen = () => new URLSearchParams(location.search);

/** The address with some parameters changed. A value may be a list, or null for none. */
export function addressWith(changes) {
  const query = chosen();
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const each of [value].flat().filter(Boolean)) query.append(name, each);
  }
  return `?${query}`;
}

export const without = (names) => Object.fromEntries(names.map((name) => [name, null]));

/** Those of the address's parameters that a request takes, and more. */
export function queryOf(names, more = {}) {
  const given = Object.entries(more).flatMap(([name, value]) => [value].flat().filter(Boolean).map((each) => [name, each]));
  return String(new URLSearchParams([...[...chosen()].filter(([name]) => names.includes(name)), ...given]));
}

/** Steps of one name that follow each other, as in typing, are one for Back. */
export function go(address, step = null) {
  if (step && history.state === step) history.replaceState(step, "", address);
  else if (address !== location.search) history.pushState(step, "", address);
  dispatchEvent(new Event("popstate"));
}

/** To the rows that hold an item, or back from there. */
export function toggling(item) {
  const items = chosen().getAll("item");
  return addressWith({ item: items.includes(item) ? items.filter((each) => each !== item) : [...items, item], n: null });
}

export const isFiltered = () => FILTER.some((name) => chosen().get(name)?.trim());

/** `ask` stands for the question that has no parts: all of the history. */
export const isAsking = () => ["ask", ...QUESTION].some((name) => chosen().has(name));

export const isCondition = (text) => /[=<>~]/.test(text);

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** The operator that matches just this value. With = numbers are compared as such, and code 007 would be 7. */
export const exactly = (value) => (NUMBER.test(value) ? "~" : "=");

export const isPercentile = (target) => /[<>]=?\s*p[\d.]+$/.test(target);
