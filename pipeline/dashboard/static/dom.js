// Every string reaches the page through append(), so an item's name is always text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value !== null) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const empty = (...children) => html("p", { class: "empty" }, children);

/** Give an element these children, keeping those that it has, so that focus and selection stay. */
export function fill(id, ...children) {
  const focused = document.activeElement;
  const card = focused.closest("section");
  updateChildren(byId(id), html("div", {}, children));
  if (!focused.isConnected) card?.querySelector("[tabindex]")?.focus({ preventScroll: true });
}

/** A node is known by its `data-key`, or else by its place among those without one. */
function keyed(parent) {
  let place = 0;
  return [...parent.childNodes].map((node) => [JSON.stringify([node.nodeName, node.dataset?.key ?? place++]), node]);
}

function updateChildren(parent, model) {
  const unused = new Set(parent.childNodes);
  const known = new Map(keyed(parent));
  const nodes = keyed(model).map(([key, node]) => (unused.delete(known.get(key)) ? update(known.get(key), node) : node));
  for (const node of unused) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node takes focus and selection from it, so the others move around it.
    if (node === next || (node.parentNode === parent && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node.nodeType === Node.TEXT_NODE) return Object.assign(node, { data: model.data });
  if (node.open) model.open = true; // The user has unfolded it.
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  updateChildren(node, model);
  return node;
}

const isInUse = (node) => node.contains(document.activeElement) || getSelection().containsNode(node, true);
