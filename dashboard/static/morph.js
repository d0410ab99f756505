// Making an element like a fresh copy of it, in place, so that typed text, focus and open parts stay.

const THE_PAGES_OWN = ["open", "data-mark", "data-shut", "aria-disabled", "aria-invalid", "aria-expanded", "readonly", "style"];

// `special` may take over an element, and then returns true.
export function morph(old, fresh, special) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!special?.(old, fresh)) {
    copyAttributes(old, fresh);
    if (!old.matches("output, [data-own]")) morphChildren(old, fresh, special);
  }
}

export function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !THE_PAGES_OWN.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !THE_PAGES_OWN.includes(name)) old.setAttribute(name, value);
  }
}

// What must be equal for one node to stand for another: text typed for one operation never ends up in another.
const kindOf = (node) => [node.nodeName, node.id, node.dataset?.op, node.dataset?.with, node.getAttribute?.("name"),
  (node.localName === "option" || node.type === "checkbox") && node.value,
  node.localName === "details" && !node.id && node.firstElementChild.textContent].join();

export function morphChildren(parent, fresh, special) {
  const spare = Map.groupBy([...parent.childNodes].filter((node) => !node.matches?.(".fault")), kindOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kindOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const [old, node] of pairs) {
    if (place?.matches?.(".fault")) place = place.nextSibling;
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? node, place);
    if (old) morph(old, node, special);
  }
}

export function morphKeepingFocus(old, fresh, special) {
  const focused = document.activeElement;
  morph(old, fresh, special);
  if (document.activeElement !== focused && focused.isConnected) focused.focus({ preventScroll: true });
}
