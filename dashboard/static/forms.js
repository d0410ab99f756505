// Every form is one call of the API. A refusal shows beside it, and nothing that was typed is lost.

import { refresh } from "./live.js";

const toast = document.getElementById("toast");
const dialog = document.getElementById("reveal");
const unconfirmed = new WeakMap(); // the key of a form's last try, while nobody knows what became of it
let toastTimer;

export function say(text) {
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 5000);
}

async function call(op, values) {
  try {
    const response = await fetch(`/api/${op}`, { method: "POST", body: JSON.stringify(values) });
    return { ok: response.ok, ...(await response.json().then((answer) => ({ answer }))) };
  } catch {
    return { ok: false, answer: { code: "unconfirmed", message: "The room did not answer. Try again." } };
  }
}

function valuesOf(form, submitter) {
  const values = JSON.parse(form.dataset.with);
  const data = new FormData(form, submitter);
  for (const name of data.keys()) {
    const value = data.getAll(name).join(",");
    const field = form.querySelector(`[name=${name}]`);
    if ("origin" in field.dataset) values[name] = location.origin;
    else if (value) values[name] = "lines" in field.dataset ? value.split("\n").filter((line) => line.trim()) : value;
  }
  if (form.dataset.keyed) values.key = unconfirmed.get(form) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  return values;
}

async function submit(form, submitter) {
  const output = form.querySelector("output");
  const values = valuesOf(form, submitter);
  const { ok, answer } = await call(form.dataset.op, values);
  unconfirmed.set(form, answer.code === "unconfirmed" ? values.key : undefined);
  output.className = ok ? "" : "refusal";
  output.textContent = ok ? (answer.checks ?? []).map(verdict).join("\n") : answer.message;
  if (answer.code === "stale_spec") release(form);
  if (!ok) return;
  if (form.dataset.reveal) reveal(answer);
  await seat(form, answer);
  form.reset();
  if (answer.copies?.length) return offerToEraseCopies(values, answer);
  const deaf = (answer.recipients ?? []).filter((each) => !each.listening).map((each) => each.name);
  say(form.dataset.done + (deaf.length ? `. No waker listens for ${deaf.join(", ")}; it waits in the inbox.` : ""));
}

async function offerToEraseCopies(values, erased) {
  const seqs = ({ copies, more_copies: more }) => copies.map((each) => `#${each.seq} (${each.kind})`).join(", ") + (more ? ` and ${more} more` : "");
  let left = erased;
  if (left.copies.some((each) => each.yours) && confirm(`Erased. The same words may be in ${seqs(left)}. Erase those too?`)) {
    const { ok, answer } = await call("erase_content", { ...values, key: undefined, copies: true });
    if (!ok) return say(`The copies were not erased. ${answer.message}`);
    left = answer;
  }
  say(left.copies.length ? `Erased, but the same words may still be in ${seqs(left)}.` : "Erased, with its copies");
}

const verdict = (check) => `${check.ok ? "✓" : "!"} ${check.check}: ${check.says} (${check.ms} ms)`;

async function seat(form, made) {
  const role = form.querySelector("[data-seat]");
  for (const identity of role ? (made.identities ?? [made.name]) : []) {
    const { ok, answer } = await call("assign_role", { circle: role.dataset.seat, identity, role: role.value });
    if (!ok) form.querySelector("output").textContent = answer.message;
  }
}

function reveal({ invite, token, name, machine }) {
  dialog.querySelector("p").textContent = invite
    ? `Run this on ${machine}. It works once, for 15 minutes.`
    : `Save this token on the agent's machine, as tokens/${name} in agent-room's config folder.`;
  dialog.querySelector("pre").textContent = invite ? `agent-room join ${location.origin} ${invite}` : token;
  dialog.showModal();
}

function release(inside) {
  const held = inside.closest("[data-hold]");
  delete held.dataset.hold;
  delete held.dataset.mark;
}

dialog.addEventListener("close", () => (dialog.querySelector("pre").textContent = ""));

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.op) return;
  event.preventDefault();
  if (form.dataset.mark === "busy" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.dataset.mark = "busy";
  await submit(form, event.submitter);
  await refresh();
  delete form.dataset.mark;
});

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-release]")) {
    release(target);
    refresh();
  } else if (target.matches("[data-copy]")) {
    getSelection().selectAllChildren(dialog.querySelector("pre"));
    await navigator.clipboard?.writeText(dialog.querySelector("pre").textContent);
  } else if (target.matches("[data-sign-out]")) {
    await fetch("/session", { method: "DELETE" });
    location.assign("/signin");
  }
});

document.addEventListener("input", ({ target }) => {
  if (!target.value && target.closest("[data-mark=gone]")) refresh();
});
