// Nothing moves under a finger. A change keeps what is being read in its place, and a control that has just appeared,
// moved or changed takes no tap for a moment.

const CALM_MS = 650;
const CONTROLS = "form[data-op] button, [data-release]";
const READ = "article, .entries > li, form[data-op]";
const calmAt = new WeakMap(); // of a control: when it takes taps again
const readableAt = new WeakMap(); // of a card: when its version has stood long enough to be decided by key
let pressedTooSoon = false;
let scrolled = 0;

const controls = () => [...document.querySelectorAll(CONTROLS)];
export const inView = (element) => {
  const { top, bottom, height } = element.getBoundingClientRect();
  return height > 0 && bottom > 0 && top < innerHeight;
};

function placeOf(control) {
  const { x, y, width } = control.getBoundingClientRect();
  return [Math.round(x), Math.round(y), Math.round(width), control.textContent, control.form?.dataset.with].join();
}

// The wait begins with the next frame, since a busy device shows a change well after it was made.
function hold(element, readyAt, release) {
  readyAt.set(element, Infinity);
  requestAnimationFrame(() => {
    const until = performance.now() + CALM_MS;
    readyAt.set(element, until);
    setTimeout(() => readyAt.get(element) === until && release(), CALM_MS + 5);
  });
}

function cool(control) {
  control.ariaDisabled = "true";
  hold(control, calmAt, () => (control.ariaDisabled = null));
}

export const coolAll = () => controls().forEach(cool);

export function markNew(card) {
  const fields = card.querySelectorAll("input, textarea");
  fields.forEach((field) => (field.readOnly = true));
  hold(card, readableAt, () => fields.forEach((field) => (field.readOnly = false)));
}

export const isTooNew = (card, event) => event.timeStamp < (readableAt.get(card) ?? 0);

// What the reader points at or types in; or else, once the page is scrolled, the first thing in view.
function anchor() {
  const chosen = [...document.querySelectorAll(`:is(${READ}):hover, :is(${READ}):focus-within`)];
  const free = (element) => inView(element) && !element.closest("#banners, .panel");
  return chosen.find(free) ?? (scrollY ? [...document.querySelectorAll(READ)].find(free) : undefined);
}

export function steady(change) {
  const [held, before] = [anchor(), new Map(controls().map((control) => [control, placeOf(control)]))];
  const top = held?.getBoundingClientRect().top;
  change();
  if (held?.isConnected) {
    const shift = held.getBoundingClientRect().top - top + scrolled;
    const from = scrollY;
    if (Math.abs(shift) >= 1) scrollBy(0, shift);
    scrolled = Math.abs(shift - (scrollY - from)) < 1 ? shift - (scrollY - from) : 0; // browsers scroll by whole pixels
  }
  controls().filter((control) => before.get(control) !== placeOf(control)).forEach(cool);
}

const tooSoon = (control, event) => event.timeStamp < (calmAt.get(control) ?? Infinity);

addEventListener("pointerdown", (event) => {
  const control = event.target.closest(CONTROLS);
  pressedTooSoon = Boolean(control) && tooSoon(control, event);
}, true);

addEventListener("click", (event) => {
  const control = event.target.closest(CONTROLS);
  if (!control || !event.detail || !(pressedTooSoon || tooSoon(control, event))) return; // a key's click has no detail
  event.preventDefault();
  event.stopPropagation();
  cool(control); // or the third of three quick taps would pass
}, true);

addEventListener("click", ({ target }) => target.closest("summary") && coolAll());
addEventListener("resize", () => document.activeElement.matches("input, textarea") || coolAll());
document.addEventListener("visibilitychange", coolAll);
