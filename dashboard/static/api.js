// One call of the API. If the room asks for a passkey, it signs, and the call is made again.

import { create, NOT_CONFIRMED, sign } from "./passkeys.js";
import { authorization } from "./session.js";

const PATIENCE_MS = 15000;
const app = document.getElementById("app");
const refused = (message) => ({ ok: false, lost: false, answer: { message } });

// `lost` means that nobody knows yet whether the room did it.
async function send(op, values, passkey) {
  try {
    const headers = { ...authorization(), ...(passkey && { "X-Passkey": passkey }) };
    const response = await fetch(`/api/${op}`, { method: "POST", headers, body: JSON.stringify(values), signal: AbortSignal.timeout(PATIENCE_MS) });
    const answer = await response.json();
    return { ok: response.ok, lost: answer.code === "unconfirmed", answer };
  } catch {
    return { ok: false, lost: true, answer: { message: "The room did not answer." } };
  }
}

async function enrol(options) {
  const made = await create(options, app.dataset.me).catch((error) => error);
  if (!(made instanceof Error)) return send("add_passkey", made);
  return refused(made.name === "InvalidStateError" ? "This device has your passkey already." : "No passkey was made. It needs a device with a PIN, face or finger, and https or localhost.");
}

export async function call(op, values) {
  if (op === "add_passkey") return enrol(values);
  const first = await send(op, values, app.dataset.passkeys?.split(" ").includes(location.origin) && "ready");
  const credentials = first.answer.passkey?.credentials.filter(({ origin }) => origin === location.origin);
  if (!credentials?.length) return first;
  const assertion = await sign({ ...first.answer.passkey, credentials }).catch(() => null);
  if (!assertion) return refused(NOT_CONFIRMED);
  const second = await send(op, values, assertion);
  return { ...second, answer: { ...second.answer, signed: true } };
}
