// Views describe elements with `h`, and `render` changes only what differs. That keeps scroll, focus and selection.
// Strings always become text nodes, so data cannot inject markup.

const SVG = "http://www.w3.org/2000/svg";

export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const className = [...classes, attributes?.class].filter(Boolean).join(" ");
  return { tag, attributes: { ...attributes, class: className || null }, children };
}

export function render(parent, ...views) {
  const wanted = views.flat(Infinity).filter((view) => view || view === 0);
  const existing = new Map([...parent.childNodes].map((node) => [node.viewKey, node]));
  const seen = new Map();
  const nodes = wanted.map((view) => {
    const name = `${view.tag} ${view.attributes?.key}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    const key = `${name} ${seen.get(name)}`;
    const node = existing.get(key) ?? create(parent, view, key);
    update(node, view);
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  arrange(parent, nodes);
}

function create(parent, view, viewKey) {
  if (!view.tag) return Object.assign(document.createTextNode(""), { viewKey });
  const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
  return Object.assign(isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag), { viewKey });
}

function update(node, view) {
  if (!view.tag) {
    if (node.data !== String(view) && !isSelected(node)) node.data = view;
    return;
  }
  for (const name of node.getAttributeNames()) if (view.attributes[name] == null) node.removeAttribute(name);
  node.onclick = view.attributes.onclick ?? null;
  for (const [name, value] of Object.entries(view.attributes)) {
    if (name === "key" || name === "onclick" || value == null) continue;
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  render(node, view.children);
}

// A node that is moved loses focus and selection, so the others move around the one that is in use.
function arrange(parent, nodes) {
  if (nodes.every((node, index) => parent.childNodes[index] === node)) return;
  const isInUse = (node) => node.contains(document.activeElement) || isSelected(node);
  const staying = new Set(nodes.filter((node) => node.parentNode && isInUse(node)));
  let next = null;
  for (const node of nodes.toReversed()) {
    if (!staying.has(node) && (node.parentNode !== parent || node.nextSibling !== next)) parent.insertBefore(node, next);
    next = node;
  }
}

function isSelected(node) {
  const selection = getSelection();
  return node.isConnected && !selection.isCollapsed && selection.containsNode(node, true);
}
