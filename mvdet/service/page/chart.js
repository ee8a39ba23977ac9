// A bar chart of a few series over hours or days.

import { html, svg } from "./dom.js";

const [LEFT, TOP, BOTTOM] = [38, 8, 36]; // Pixels around the bars.
const LABEL_WIDTH = 58;
const KINDS = ["first", "second", "third", "fourth"]; // A line whose directions were renamed has four.

// A round step that gives up to four rules.
function stepFor(highest, isWhole) {
  const power = 10 ** Math.floor(Math.log10(highest / 4));
  const step = [1, 2, 5, 10].map((times) => times * power).find((one) => one * 4 >= highest);
  return isWhole ? Math.max(step, 1) : step;
}

function paint(root, slots, series) {
  const { width, height } = root.getBoundingClientRect();
  if (!width) return;
  const values = series.map(({ value }) => slots.map(({ row }) => (row ? value(row) ?? 0 : 0)));
  const highest = Math.max(...values.flat()) || 1;
  const step = stepFor(highest, values.flat().every(Number.isInteger));
  const rules = Math.ceil(highest / step);
  const y = (value) => height - BOTTOM - ((height - BOTTOM - TOP) * value) / (rules * step);
  const slotWidth = (width - LEFT) / slots.length;
  const barWidth = Math.min((0.84 * slotWidth) / series.length, 40);
  const parts = [];
  for (let rule = 0; rule <= rules; rule += 1) {
    const level = y(rule * step);
    const figure = Number((rule * step).toPrecision(3));
    parts.push(svg("line", { x1: LEFT, x2: width, y1: level, y2: level }));
    parts.push(svg("text", { x: LEFT - 5, y: level + 4, "text-anchor": "end" }, figure));
  }
  const every = [1, 2, 3, 4, 6, 12, 24, 48, 96, 168, 336].find((n) => n * slotWidth >= LABEL_WIDTH) ?? slots.length;
  let dayBefore = null;
  slots.forEach((slot, index) => {
    const middle = LEFT + (index + 0.5) * slotWidth;
    series.forEach(({ title }, n) => {
      const value = values[n][index];
      const x = middle + (n - series.length / 2) * barWidth;
      const box = { class: KINDS[n], x, y: y(value), width: barWidth, height: y(0) - y(value) };
      if (value) parts.push(svg("rect", box, svg("title", {}, `${slot.day} ${slot.hour}: ${value} ${title}`)));
    });
    if (index % every || middle + 18 > width) return;
    const lines = [slot.hour, slot.day === dayBefore ? "" : slot.day.slice(5)].filter(Boolean);
    lines.forEach((text, n) => parts.push(svg("text", { x: middle, y: y(0) + 16 + 15 * n, "text-anchor": "middle" }, text)));
    dayBefore = slot.day;
  });
  root.replaceChildren(...parts);
}

// A slot has a `day`, an `hour` or "", and a `row` if anything is stored. A series has a `title`, and a row's `value`.
export function chart(title, slots, series) {
  const root = svg("svg", { class: "chart", role: "img", "aria-label": title });
  const holder = html("div", {}, root);
  new ResizeObserver(() => paint(root, slots, series)).observe(holder);
  const key = series.map((one, n) => html("span", { class: KINDS[n] }, one.title));
  return html("section", { class: "card" }, html("h2", {}, title), html("div", { class: "key" }, ...key), holder);
}
