// The session's token. The cookie only shows pages, since a browser sends it to every port of this host.

const KEY = "session";

export const hasToken = () => localStorage.getItem(KEY) !== null;
export const authorization = () => ({ Authorization: `Bearer ${localStorage.getItem(KEY)}` });

// Returns why the room refused, if it did.
export async function signIn(headers) {
  const response = await fetch("/session", { method: "POST", headers });
  const { session, message } = await response.json();
  if (response.ok) localStorage.setItem(KEY, session);
  return message;
}

export async function signOut() {
  await fetch("/session", { method: "DELETE", headers: authorization() });
  localStorage.removeItem(KEY);
}
