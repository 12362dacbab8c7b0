// Every string reaches the page through append(), so an item's name is always text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const empty = (text) => html("p", { class: "empty" }, text);

export const whole = (value) => Math.round(value).toLocaleString("en");

export const share = (value) =>
  `${value >= 0.001 || !value ? (value * 100).toFixed(1) : (value * 100).toPrecision(2)}%`;

/** In events, null stands for infinity. */
export const times = (value) => (value === null ? "∞" : `${value < 100 ? value.toFixed(1) : whole(value)}×`);

/** An ISO time as the reader's clock shows it, with its date unless that is today. */
export function moment(iso) {
  const date = new Date(iso);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
}
