// The browser's half of WebAuthn. The room makes each challenge from what is being decided.

export const bytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
const text = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const named = (id) => ({ type: "public-key", id: bytes(id) });

export const NOT_CONFIRMED = "Your passkey did not confirm this, so nothing was done.";

// The value of the header that carries an assertion. With no credentials, the device offers those that it has.
export async function sign({ challenge, statement, credentials }) {
  const publicKey = { challenge: bytes(challenge), allowCredentials: credentials.map(({ id }) => named(id)), userVerification: "required" };
  const { id, response } = await navigator.credentials.get({ publicKey });
  return JSON.stringify({
    credential: id, nonce: statement.nonce, signature: text(response.signature),
    client_data: text(response.clientDataJSON), authenticator_data: text(response.authenticatorData),
  });
}

// The arguments of `add_passkey`.
export async function create({ challenge, user, known }, name) {
  const { id, response } = await navigator.credentials.create({
    publicKey: {
      challenge: bytes(challenge),
      rp: { name: "Agent Room" },
      user: { id: bytes(user), name, displayName: name },
      pubKeyCredParams: [-7, -8, -257].map((alg) => ({ type: "public-key", alg })),
      excludeCredentials: known.map(named),
      authenticatorSelection: { residentKey: "required", requireResidentKey: true, userVerification: "required" },
    },
  });
  return { origin: location.origin, credential: id, client_data: text(response.clientDataJSON), attestation: text(response.attestationObject) };
}
