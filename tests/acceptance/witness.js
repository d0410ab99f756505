// Runs in the page. It notes since when each Approve has stood unchanged, and how long that was at each approval's input.
() => {
  const since = new Map(), seen = (window.approvals = []);
  const keys = (button) => {
    const { x, y } = button.getBoundingClientRect(), shown = button.closest("article").querySelector(".words").textContent;
    const version = button.form.dataset.with + shown;
    return { version, place: `${version} ${Math.round(x / 4)} ${Math.round(y / 4)}` };
  };
  const look = () => {
    const now = new Set([...document.querySelectorAll("[data-op=approve_task] button")].flatMap((each) => Object.values(keys(each))));
    for (const key of since.keys()) if (!now.has(key)) since.delete(key);
    for (const key of now) if (!since.has(key)) since.set(key, performance.now());
  };
  new MutationObserver(look).observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
  look();
  let input;
  for (const [type, key] of [["pointerdown", "place"], ["keydown", "version"]]) {
    addEventListener(type, (event) => {
      const button = event.target.closest("[data-op=approve_task]")?.querySelector("button");
      input = button && { ...JSON.parse(button.form.dataset.with), stood_ms: event.timeStamp - (since.get(keys(button)[key]) ?? Infinity) };
    }, true);
  }
  const send = window.fetch;
  window.fetch = (address, options) => (String(address).endsWith("/approve_task") && seen.push({ input, sent: JSON.parse(options.body) }), send(address, options));
}
