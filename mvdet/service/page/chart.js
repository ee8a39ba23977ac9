// A chart of a few series over hours or days.

import { html, svg } from "./dom.js";

const [LEFT, TOP, BOTTOM] = [38, 8, 36]; // Pixels around the bars.
const LABEL_WIDTH = 58;
const THINNEST_BAR = 2; // Below that, a series is a line.
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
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
    parts.push(svg("line", { x1: LEFT, x2: width, y1: level, y2: level }));
    parts.push(svg("text", { x: LEFT - 5, y: level + 4, "text-anchor": "end" }, SHORT.format(rule * step)));
  }
  const middle = (index) => LEFT + (index + 0.5) * slotWidth;
  series.forEach(({ title }, n) => {
    if (barWidth < THINNEST_BAR) {
      // Each stretch that has rows is one stroke.
      const steps = slots.map(({ row }, i) => (row ? `${slots[i - 1]?.row ? "L" : "M"}${middle(i)} ${y(values[n][i])}h0` : ""));
      parts.push(svg("path", { class: KINDS[n], d: steps.join("") }));
      return;
    }
    slots.forEach(({ day, hour }, index) => {
      const value = values[n][index];
      const x = middle(index) + (n - series.length / 2) * barWidth;
      const box = { class: KINDS[n], x, y: y(value), width: barWidth, height: y(0) - y(value) };
      if (value) parts.push(svg("rect", box, svg("title", {}, `${day} ${hour}: ${value} ${title}`)));
    });
  });
  // Round hours where they fit, and else the starts of days.
  const every = [1, 2, 3, 4, 6, 12].find((n) => slots[0].hour && n * slotWidth >= LABEL_WIDTH);
  let [before, dayBefore] = [-Infinity, null];
  slots.forEach(({ day, hour }, index) => {
    const x = middle(index);
    const isRound = Number(hour.slice(0, 2)) % (every ?? 24) === 0;
    if (!isRound || x - before < 0.75 * LABEL_WIDTH || x + 18 > width) return;
    const lines = [every ? hour : "", day === dayBefore ? "" : day.slice(5)].filter(Boolean);
    lines.forEach((text, n) => parts.push(svg("text", { x, y: y(0) + 16 + 15 * n, "text-anchor": "middle" }, text)));
    [before, dayBefore] = [x, day];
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
