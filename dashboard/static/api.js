// One call of the API.

const PATIENCE_MS = 15000;

// `lost` means that nobody knows yet whether the room did it.
export async function call(op, values) {
  try {
    const response = await fetch(`/api/${op}`, { method: "POST", body: JSON.stringify(values), signal: AbortSignal.timeout(PATIENCE_MS) });
    const answer = await response.json();
    return { ok: response.ok, lost: answer.code === "unconfirmed", answer };
  } catch {
    return { ok: false, lost: true, answer: { message: "The room did not answer." } };
  }
}
