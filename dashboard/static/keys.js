// Clearing the queue from the keyboard. No key decides anything unless the focus is in that decision's own form.

import { foldSettled, isSettled, open, toggle } from "./cards.js";

function move(from, step) {
  const cards = [...document.querySelectorAll("[data-list] > article")];
  const ahead = step > 0 ? cards.slice(cards.indexOf(from) + 1) : cards.slice(0, Math.max(cards.indexOf(from), 0)).reverse();
  const next = ahead.find((card) => !isSettled(card));
  foldSettled({ visible: true });
  next?.focus();
}

function write(card) {
  const field = card?.querySelector("textarea, input");
  if (field?.checkVisibility()) field.focus();
  else if (card) open(card);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const card = target.closest("[data-list] > article");
  if (key === "Enter" && event.repeat && !target.matches("textarea")) {
    event.preventDefault();
  } else if (key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) {
    event.preventDefault();
    target.closest("form")?.requestSubmit();
  } else if (key === "Escape") {
    if (target.matches("input, textarea")) target.closest("[tabindex]")?.focus();
    else document.querySelector("[data-close]")?.click();
  } else if (!target.matches("input, textarea, select") && !event.ctrlKey && !event.metaKey && !event.altKey) {
    const action = {
      j: () => move(card, 1),
      k: () => move(card, -1),
      o: () => card && toggle(card),
      r: () => write(card ?? document.querySelector("[data-list] > article:not([data-mark])")),
    }[key];
    if (action) event.preventDefault();
    action?.();
  }
});
