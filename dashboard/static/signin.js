// The link's code is in the fragment, which reaches no server log and no link preview.

import { rememberLinkedCard, takeLinkedCard } from "./linked.js";
import { NOT_CONFIRMED, sign } from "./passkeys.js";
import { hasToken, signIn } from "./session.js";

const refuse = (message) => (document.querySelector(".refusal").textContent = message);

// This page also stands in for any other while nobody is signed in. Only a page of this site can come next.
function goOn() {
  const card = takeLinkedCard();
  if (location.pathname !== "/signin") return location.reload();
  const next = new URL(new URLSearchParams(location.search).get("next") ?? card ?? "/", location.origin);
  location.replace(next.origin === location.origin ? next : "/");
}

async function byLink() {
  const code = location.hash.slice(1);
  if (location.pathname !== "/signin" || !code) return;
  history.replaceState(null, "", `/signin${location.search}`);
  const refusal = await signIn({ Authorization: `Bearer ${code}` });
  if (!refusal || (hasToken() && (await fetch("/account")).ok)) goOn(); // a used link, in a browser that is signed in
  else refuse(refusal);
}

async function byPasskey() {
  const assertion = await sign(await (await fetch("/session")).json()).catch(() => null);
  if (!assertion) return refuse(NOT_CONFIRMED);
  const refusal = await signIn({ "X-Passkey": assertion });
  if (refusal) refuse(refusal);
  else goOn();
}

document.getElementById("by-passkey")?.addEventListener("click", byPasskey);
rememberLinkedCard();
addEventListener("hashchange", byLink);
byLink();
