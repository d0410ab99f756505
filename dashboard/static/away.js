// A notification when the queue grows while nobody looks. It holds a count, never content.

import { say } from "./report.js";

let count = Infinity;

document.addEventListener("counted", ({ detail: now }) => {
  if (now > count && !document.hasFocus() && window.Notification?.permission === "granted") {
    const notice = new Notification("Agent Room", { body: `${now} waiting for you`, tag: "waiting", renotify: true });
    notice.onclick = () => window.focus();
  }
  count = now;
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-notify]")) return;
  const granted = (await window.Notification?.requestPermission()) === "granted";
  say(granted ? "Notifications are on" : "This browser refuses. Allow notifications for this site; they need https or localhost.");
});
