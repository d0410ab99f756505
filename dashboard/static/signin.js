// The link's code is in the fragment, which reaches no server log and no link preview.

async function signIn() {
  const code = location.hash.slice(1);
  if (location.pathname !== "/signin" || !code) return;
  history.replaceState(null, "", "/signin");
  const response = await fetch("/session", { method: "POST", headers: { Authorization: `Bearer ${code}` } });
  if (response.ok || (await fetch("/account")).ok) location.replace("/"); // a used link, in a browser that is signed in
  else document.querySelector(".refusal").textContent = (await response.json()).message;
}

addEventListener("hashchange", signIn);
signIn();
