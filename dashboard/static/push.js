// This browser's Web Push subscription. The room forgets it when the browser signs out.

import { call } from "./api.js";
import { bytes } from "./passkeys.js";

const WANTED_BY = "push-wanted-by";
const me = document.getElementById("app").dataset.me;

// There is no service worker on plain HTTP, except at localhost.
export const worker = navigator.serviceWorker?.register("/worker.js").then(() => navigator.serviceWorker.ready, () => null);
export const canPush = Boolean(worker && window.PushManager);
export const isPushed = () => localStorage.getItem(WANTED_BY) === me;

// It starts afresh, because an earlier subscription may have ended, or be bound to the key of an earlier room.
export async function subscribe(key) {
  const { pushManager } = await worker;
  await (await pushManager.getSubscription())?.unsubscribe();
  const { endpoint, keys } = (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: bytes(key) })).toJSON();
  const reply = await call("set_push", { url: endpoint, link: location.origin, p256dh: keys.p256dh, auth: keys.auth });
  if (reply.ok) localStorage.setItem(WANTED_BY, me);
  return reply;
}

export async function unsubscribe() {
  const reply = await call("set_push", {});
  if (!reply.ok) return reply;
  localStorage.removeItem(WANTED_BY);
  await (await (await worker)?.pushManager?.getSubscription())?.unsubscribe();
  return reply;
}

// The same human has signed in again, or the push service has ended the subscription. Resolves to whether it was renewed.
export async function renew() {
  if (!canPush || !isPushed() || Notification.permission !== "granted") return false;
  const { ok, answer } = await call("list_channels", {});
  return ok && !answer.channels.some((each) => each.this) && (await subscribe(answer.push_key)).ok;
}
