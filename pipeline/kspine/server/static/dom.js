// Elements are built here and never from HTML, so that users' text stays text.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter((child) => child || child === 0);

/** An element. An attribute whose value is a function listens to the event of that name. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** A message, with what it has between backticks as code. */
export const prose = (text = "") =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** Set an element's children. Elements that are there already stay, and so keep the focus. */
export function fill(element, ...children) {
  patch(element, h("div", {}, ...children));
}

function patch(element, model) {
  const [old, wanted] = [[...element.childNodes], [...model.childNodes]];
  wanted.forEach((node, at) => {
    if (!old[at]) element.append(node);
    else if (old[at].cloneNode().isEqualNode(node.cloneNode())) patch(old[at], node);
    else old[at].replaceWith(node);
  });
  for (const node of old.slice(wanted.length)) node.remove();
}
