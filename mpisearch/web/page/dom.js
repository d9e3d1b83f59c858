// Text only ever goes in as text nodes, so nothing that a user pastes can become markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Like `replaceChildren`, but nodes that stay are changed in place, and keep a click or the focus. */
export function patch(parent, children) {
  const wanted = children.filter(Boolean);
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  for (const [index, node] of wanted.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) continue;
    else if (old.nodeName !== node.nodeName || !node.attributes) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, [...node.childNodes]);
    }
  }
}

export const setText = (node, text) => patch(node, [text && new Text(text)]);

export const stone = (player) => html("span", { class: `stone p${player}`, "aria-hidden": true });

export const sentence = (text) =>
  `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith("?") ? "" : "."}`;

/** Unlike `disabled`, this lets a button keep the focus. */
export const enable = (button, enabled) => button.setAttribute("aria-disabled", !enabled);

const announced = new Map();

/** For screen readers. A text is not repeated on the same topic. */
export function announce(topic, text) {
  if (announced.get(topic) === text) return;
  announced.set(topic, text);
  const log = byId("announcements");
  if (text) log.append(html("p", {}, text));
  if (log.children.length > 5) log.firstChild.remove();
}
