// Where each node goes. Nodes keep their size, and the map grows downwards, so that 200 read as well as 8.

const CHIP = { w: 208, h: 44 };
const HUB_H = 60;
const GAP = 8;
const INDENT = 24;
const BETWEEN = 40;
const NARROW = 700;
export const LANES = { waiting: "Waiting", failing: "Failing", working: "Working", idle: "Idle", gone: "Gone" };

const total = (items, size) => items.reduce((sum, item) => sum + size(item), 0);

function inRow(nodes, width, top) {
  const across = Math.max(1, Math.floor((width + BETWEEN) / (CHIP.w + BETWEEN)));
  const left = Math.max(0, (width - Math.min(across, nodes.length) * (CHIP.w + BETWEEN) + BETWEEN) / 2);
  nodes.forEach((node, at) => {
    const [column, row] = [at % across, Math.floor(at / across)];
    Object.assign(node, CHIP, { x: left + column * (CHIP.w + BETWEEN), y: top + row * (CHIP.h + GAP) });
  });
  return top + Math.ceil(nodes.length / across) * (CHIP.h + GAP) + BETWEEN;
}

// People on top. Below, each machine with its sessions hanging from it, in the column that is shortest so far.
export function graph(people, clusters, width) {
  const across = Math.max(1, Math.min(clusters.length, Math.floor((width + BETWEEN) / (CHIP.w + INDENT + BETWEEN))));
  const pitch = width / across;
  const w = Math.min(pitch - (across > 1 ? BETWEEN : 0), 340);
  const ends = Array(across).fill(inRow(people, width, 0));
  for (const { hub, members } of clusters) {
    const column = ends.indexOf(Math.min(...ends));
    Object.assign(hub, { x: column * pitch + (pitch - w) / 2, y: ends[column], w, h: HUB_H });
    members.forEach((node, at) =>
      Object.assign(node, { x: hub.x + INDENT, y: hub.y + HUB_H + GAP + at * (CHIP.h + GAP), w: w - INDENT, h: CHIP.h }));
    ends[column] += HUB_H + total(members, (node) => node.h + GAP) + BETWEEN * 0.7;
  }
  return { headings: [], rules: [] };
}

// A lane for each machine, and a column for each state.
export function lanes(people, clusters, width) {
  const states = Object.keys(LANES);
  if (width < NARROW) return stacked(people, clusters, width);
  const w = (width - GAP * states.length) / (states.length + 1.2);
  const xOf = (column) => w * 1.2 + GAP + column * (w + GAP);
  let top = inRow(people, width, 0);
  const headings = states.map((state, column) => ({ text: LANES[state], x: xOf(column) + 10, y: top - 14 }));
  const rules = [];
  for (const { hub, members } of clusters) {
    rules.push(top - GAP / 2 - 2);
    Object.assign(hub, { x: 0, y: top, w: w * 1.2, h: HUB_H });
    const ends = states.map(() => top);
    for (const node of members) {
      const column = states.indexOf(node.lane);
      Object.assign(node, { x: xOf(column), y: ends[column], w, h: CHIP.h });
      ends[column] += CHIP.h + GAP / 2;
    }
    top = Math.max(top + HUB_H + GAP / 2, ...ends) + GAP;
  }
  return { headings, rules };
}

// With no room for columns, each state gets a heading and its nodes below it.
function stacked(people, clusters, width) {
  const sessions = clusters.flatMap(({ members }) => members);
  const groups = Object.entries(LANES).map(([state, text]) => [text, sessions.filter((node) => node.lane === state), CHIP.h]);
  const headings = [];
  let top = inRow(people, width, 0);
  for (const [text, nodes, h] of [...groups, ["Machines", clusters.map(({ hub }) => hub), HUB_H]].filter(([, nodes]) => nodes.length)) {
    headings.push({ text, x: 0, y: top - 10 });
    nodes.forEach((node, at) => Object.assign(node, { x: 0, y: top + at * (h + GAP), w: width - 1, h }));
    top += nodes.length * (h + GAP) + BETWEEN;
  }
  return { headings, rules: [] };
}
