// Text only ever goes in as text nodes, so nothing that a user pastes can become markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** An attribute whose value is a function is a listener. */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const stone = (player) => html("span", { class: `stone p${player}`, "aria-hidden": true });

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** Unlike `disabled`, this lets a button keep the focus. */
export const enable = (button, enabled) => button.setAttribute("aria-disabled", !enabled);

/** For screen readers. */
export function announce(text) {
  const log = byId("announcements");
  log.append(html("p", {}, text));
  if (log.children.length > 5) log.firstChild.remove();
}
