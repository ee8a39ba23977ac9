// The history screen: charts, a table and a heat map, of the stored days.

import { chart } from "./chart.js";
import { $, $$, html, request } from "./dom.js";
import { paintFloor } from "./floor.js";
import { Panel } from "./panel.js";

const HOUR = 3_600_000; // Milliseconds.

const form = $("#period");
const map = new Panel($("#heat-map"), { isMap: true });
let site = null;
let past = null;
let query = "days=1";

// From the first midnight to the last. An hour with no row has the offset of the one before it.
function hourSlots(rows) {
  const stored = new Map(rows.map((row) => [Date.parse(row.start), row]));
  const offsetOf = (row) => Date.parse(`${row.start.slice(0, 19)}Z`) - Date.parse(row.start);
  const hourOf = (row) => Number(row.start.slice(11, 13));
  const end = Date.parse(rows.at(-1).start) + (23 - hourOf(rows.at(-1))) * HOUR;
  const slots = [];
  let offset = offsetOf(rows[0]);
  for (let time = Date.parse(rows[0].start) - hourOf(rows[0]) * HOUR; time <= end; time += HOUR) {
    const row = stored.get(time);
    if (row) offset = offsetOf(row);
    const text = new Date(time + offset).toISOString();
    slots.push({ day: text.slice(0, 10), hour: text.slice(11, 16), row });
  }
  return slots;
}

function daySlots({ first, last, days }) {
  const slots = [];
  for (let time = Date.parse(first); time <= Date.parse(last); time += 24 * HOUR) {
    const day = new Date(time).toISOString().slice(0, 10);
    slots.push({ day, hour: "", row: days.find((row) => row.start === day) });
  }
  return slots;
}

// Pairs of a title and its series. Zones and lines that have since been removed are among them.
function measures(rows) {
  const namesIn = (pick) => [...new Set(rows.flatMap((row) => Object.keys(pick(row) ?? {})))];
  const crowd = (pick) => [
    { title: "on average", value: (row) => pick(row)?.mean },
    { title: "at most", value: (row) => pick(row)?.peak },
  ];
  const drawn = new Map(Object.entries(site?.drawing.lines ?? {}).map(([line, { left, right }]) => [line, [left, right]]));
  const footfall = [...new Set([...drawn.keys(), ...namesIn((row) => row.lines)])].map((line) => {
    const ways = new Set([...(drawn.get(line) ?? []), ...namesIn((row) => row.lines[line])]);
    return [`Footfall at ${line}`, [...ways].map((way) => ({ title: way, value: (row) => row.lines[line]?.[way] ?? 0 }))];
  });
  const zones = namesIn((row) => row.zones).flatMap((zone) => [
    [`People in ${zone}`, crowd((row) => row.zones[zone])],
    [`Stays in ${zone}`, [{ title: "stays", value: (row) => row.zones[zone]?.stays }]],
    [`Mean stay in ${zone}`, [{ title: "seconds", value: (row) => row.zones[zone]?.mean_stay }]],
  ]);
  return [...footfall, ["People in the whole area", crowd((row) => row.people)], ...zones];
}

function fillTable(slots, groups) {
  const series = groups.flatMap(([, own]) => own);
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell ?? "")));
  const titles = groups.map(([title, own]) => html("th", { colspan: own.length }, title));
  $("#history-table").replaceChildren(
    html("tr", {}, html("th"), ...titles),
    line("th", ["From", ...series.map(({ title }) => title)]),
    ...slots.filter(({ row }) => row).map(({ day, hour, row }) => line("td", [`${day} ${hour}`, ...series.map(({ value }) => value(row))])),
  );
}

function paintHeat() {
  if (!site || !past) return;
  const { heat } = past;
  map.show(site.layout.bounds, (panel) => {
    paintFloor(panel, site.drawing, site.layout, site.planVersion);
    panel.picture("heat", heat?.image, heat?.size, heat?.matrix);
  });
  $("#heat-key").textContent = heat ? `From purple to yellow, which is ${heat.peak} people per m² on average.` : "";
}

function note(text) {
  $("#history-note").textContent = text;
  $("#history-note").hidden = !text;
}

function paint() {
  form.unit.options[0].disabled = !past.hours.length;
  if (past.days.length && !past.hours.length) form.unit.value = "days";
  const slots = form.unit.value === "hours" && past.hours.length ? hourSlots(past.hours) : daySlots(past);
  const groups = past.days.length ? measures(past.days) : [];
  note([...past.faults, past.days.length ? "" : "Nothing is stored for these days."].join(" ").trim());
  $("#charts").replaceChildren(...groups.map(([title, series]) => chart(title, slots, series)));
  fillTable(slots, groups);
  paintHeat();
}

export async function load(wanted = query) {
  query = wanted;
  try {
    const answer = await request("GET", `api/history?${wanted}`);
    if (wanted !== query) return;
    past = answer;
  } catch (error) {
    return note(error.message);
  }
  form.first.value = past.first;
  form.last.value = past.last;
  $$("[data-days]").forEach((button) => button.setAttribute("aria-pressed", query === `days=${button.dataset.days}`));
  paint();
}

export function showSite(saved) {
  site = saved;
  if (past) paint();
}

for (const button of $$("[data-days]")) {
  button.onclick = () => {
    form.unit.value = button.dataset.days === "1" ? "hours" : "days";
    load(`days=${button.dataset.days}`);
  };
}
form.first.onchange = form.last.onchange = () => {
  if (form.first.value && form.last.value) load(`first=${form.first.value}&last=${form.last.value}`);
};
form.unit.onchange = () => past && paint();
