// Every form is one call of the API. A refusal shows beside its field, and nothing that was typed is lost.

import { call } from "./api.js";
import { decided, foldSettled, isSettled, markOutdated } from "./cards.js";
import { forgetDrafts, hasDraft } from "./drafts.js";
import { refresh } from "./live.js";
import { clearFaults, fault, outcome, refuse, say } from "./report.js";
import { reveal, revealLink } from "./reveal.js";
import { signOut } from "./session.js";
import { isTooNew, steady } from "./steady.js";

const RETRY_MS = [500, 1000, 2000, 4000, 8000];
const HELD = "This seems to hold a secret, so it is held and nobody was told. Take the secret out, and send it again.";
const UNKNOWN = "The room has not answered, so this may or may not have been done. Send it again: it will not be done twice.";
const inDoubt = new WeakMap(); // a form's last try, while nobody knows what became of it

const changedSettings = (form) => [...form.querySelectorAll("[data-setting]")].filter((field) => field.value !== field.defaultValue);

// The human's own words replace a single choice, and are added to several.
function answerTo(question) {
  const own = question.querySelector("[data-draft]").value.trim();
  const chosen = [...question.querySelectorAll(own ? "[type=checkbox]:checked" : ":checked")].map((box) => box.value);
  return [...chosen, own].filter(Boolean).join(", ");
}

function valuesOf(form) {
  const values = JSON.parse(form.dataset.with);
  const data = new FormData(form);
  for (const field of form.querySelectorAll("[name]:not([data-setting], [data-question] *)")) {
    const value = data.getAll(field.name).join(",");
    if ("origin" in field.dataset) values[field.name] = location.origin;
    else if (value) values[field.name] = "lines" in field.dataset ? value.split("\n").filter((line) => line.trim()) : value;
  }
  for (const { name, value, dataset } of changedSettings(form)) {
    if (value) values[name] = dataset.setting === "1" ? value : Math.round(value * dataset.setting);
    else (values.reset ??= []).push(name);
  }
  for (const question of form.querySelectorAll("[data-question]")) (values.answers ??= []).push(answerTo(question));
  if (form.dataset.keyed) values.key = inDoubt.get(form)?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  return values;
}

// The same key gives the first try's result, so asking again finds out what happened.
async function send(form, values) {
  let reply = await call(form.dataset.op, values);
  const wasLost = reply.lost;
  for (const waitMs of RETRY_MS) {
    if (!reply.lost && !(wasLost && reply.answer.code === "unavailable")) break;
    steady(() => (form.querySelector("output").textContent = "No answer yet. Finding out what happened…"));
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    reply = await call(form.dataset.op, values);
  }
  if (wasLost && reply.answer.code === "unavailable") reply.lost = true;
  if (wasLost && !reply.ok && !reply.lost && !values.key) reply.answer.message = `The first try may have gone through. The second got: ${reply.answer.message}`;
  return reply;
}

async function submit(form, card) {
  const [values, earlier, role] = [valuesOf(form), inDoubt.get(form), form.querySelector("[data-seat]")?.value];
  if (form.dataset.op === "ping") return ping(form, [values.identity].flat());
  let { ok, lost, answer } = await send(form, values);
  const edited = earlier?.key && JSON.stringify(earlier) !== JSON.stringify(values);
  const first = edited && answer.code === "conflict" && (await call(form.dataset.op, earlier));
  if (first?.ok) answer = { message: `Your first try had gone through, so this edit was not sent. ${outcome(form, earlier, first.answer)}` };
  if (lost) inDoubt.set(form, earlier ?? values);
  else inDoubt.delete(form);
  if (ok && answer.changed !== false) forgetDrafts((!answer.quarantined && card) || form);
  const sentence = ok && !answer.quarantined && outcome(form, values, answer);
  steady(() => {
    clearFaults(form);
    if (answer.code === "stale_spec" && card) markOutdated(card);
    if (!sentence) return refuse(form, lost ? { message: UNKNOWN } : ok ? { message: HELD } : answer);
    if (answer.changed === false) return;
    form.reset();
    if (card) decided(card, sentence, form.matches(".stays"));
  });
  if (!sentence) return;
  say(sentence);
  const moves = form.querySelector("[data-moves]")?.dataset.moves;
  if (moves) history.replaceState(null, "", moves.replace("{}", answer.circle)); // the page's address has the old name
  if (form.dataset.reveal) await (form.dataset.reveal === "link" ? revealLink : reveal)(answer);
  if (role) await seat(form, role, answer);
  if (answer.copies?.length) await offerToEraseCopies(values, answer);
}

async function ping(form, agents) {
  const verdict = (check) => `${check.ok ? "✓" : "!"} ${check.check}: ${check.says} (${check.ms} ms)`;
  const replies = await Promise.all(agents.map((identity) => call("ping", { identity })));
  const lines = replies.flatMap(({ answer }, at) => [agents[at], ...(answer.checks?.map(verdict) ?? [answer.message])]);
  steady(() => (form.querySelector("output").textContent = lines.join("\n")));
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

async function seat(form, role, made) {
  const circle = form.querySelector("[data-seat]").dataset.seat;
  for (const identity of made.identities ?? [made.name]) {
    const { ok, answer } = await call("assign_role", { circle, identity, role });
    if (!ok) steady(() => refuse(form, answer));
  }
}

function isFilledIn(form) {
  for (const question of form.querySelectorAll("[data-question]")) {
    question.querySelector("[data-draft]").setCustomValidity(answerTo(question) ? "" : "Choose an answer, or write one.");
  }
  const wrong = [...form.elements].filter((field) => field.willValidate && !field.validity.valid);
  steady(() => {
    clearFaults(form);
    wrong.forEach((field) => fault(field, field.validity.valueMissing ? "Fill this in first." : field.validationMessage));
  });
  wrong[0]?.focus();
  return !wrong.length;
}

function isConfirmed(form, card) {
  const unsent = [...(card?.querySelectorAll("form") ?? [])].some((other) => other !== form && hasDraft(other));
  if (unsent && !confirm("What you typed in another field of this card will not be sent. Go on?")) return false;
  const erasing = changedSettings(form).filter((field) => Number(field.value || field.placeholder));
  return [form, ...erasing].every(({ dataset }) => !dataset.confirm || confirm(dataset.confirm));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.op) return;
  event.preventDefault();
  const card = form.closest("[data-version]");
  if (form.dataset.mark === "busy" || card?.querySelector("[data-mark=busy]")) return;
  if (card?.dataset.mark === "outdated") return say("Nothing was done: this has changed since you read it. Show the new version first.");
  if (card && (card.dataset.mark === "decided" || (isSettled(card) && form.dataset.op !== "post") || isTooNew(card, event))) return;
  if (!isFilledIn(form) || !isConfirmed(form, card)) return;
  form.dataset.mark = "busy";
  await submit(form, card);
  if (inDoubt.has(form)) form.dataset.mark = "unknown";
  else delete form.dataset.mark;
  await refresh();
  foldSettled();
});

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-filter] select")) return target.form.submit();
  if (target.name !== "body") return;
  const named = new Set([...target.value.toLowerCase().matchAll(/(?<!\w)@([a-z0-9-]+(?:@[a-z0-9-]+)?)(?=[^\w@-])/g)].map(([, name]) => name));
  for (const box of target.form.querySelectorAll("[name=to]")) box.checked ||= named.has(box.value) || named.has(box.value.split("@")[0]);
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-sign-out]")) return;
  await signOut();
  location.assign("/signin");
});
