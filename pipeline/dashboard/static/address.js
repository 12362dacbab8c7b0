// The address holds all that the user has chosen, so it can be shared, and Back undoes a step.

export const FILTER = ["search", "item", "without"];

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

/** Those of the address's parameters that a request takes, and more. */
export function queryOf(names, more = {}) {
  const given = Object.entries(more).filter(([, value]) => value);
  return String(new URLSearchParams([...[...chosen()].filter(([name]) => names.includes(name)), ...given]));
}

/** Where a click on an item leads: to the rows that hold it, or back from there. */
export function toggling(item) {
  const items = chosen().getAll("item");
  return addressWith({ item: items.includes(item) ? items.filter((each) => each !== item) : [...items, item], n: null });
}

export const isFiltered = () => FILTER.some((name) => chosen().get(name)?.trim());
