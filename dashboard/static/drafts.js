// What was typed stays in this browser until it is sent, through reloads, other pages and signing out.

const PREFIX = "draft ";
const KEPT_MS = 7 * 24 * 3600 * 1000;
const VERSIONS = ["spec_hash", "proposal_hash", "delivery"]; // a draft outlives the version that it was begun on
const restored = new WeakSet();

const fieldsOf = (root) => [...root.querySelectorAll("[data-draft]")];
export const hasDraft = (root) => fieldsOf(root).some((field) => field.value);

function keyOf({ form, name }) {
  const about = Object.entries(JSON.parse(form.dataset.with)).filter(([key]) => !VERSIONS.includes(key)).sort();
  return `${PREFIX}${document.getElementById("app").dataset.me} ${form.dataset.op} ${JSON.stringify(about)} ${name}`;
}

export const forgetDrafts = (root) => fieldsOf(root).forEach((field) => localStorage.removeItem(keyOf(field)));

export function restoreDrafts() {
  for (const field of fieldsOf(document).filter((each) => !restored.has(each))) {
    restored.add(field);
    const saved = JSON.parse(localStorage.getItem(keyOf(field)));
    if (!saved || field.value) continue;
    field.value = saved.text;
    field.closest("details")?.toggleAttribute("open", true);
  }
}

document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-draft]")) return;
  if (target.value) localStorage.setItem(keyOf(target), JSON.stringify({ text: target.value, at: Date.now() }));
  else localStorage.removeItem(keyOf(target));
});

for (const key of Object.keys(localStorage).filter((each) => each.startsWith(PREFIX))) {
  if (JSON.parse(localStorage.getItem(key)).at < Date.now() - KEPT_MS) localStorage.removeItem(key);
}
