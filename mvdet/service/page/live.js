// The live screen: people with their trails, and the counts.

import { $, html } from "./dom.js";
import { paintFloor } from "./floor.js";
import { Panel } from "./panel.js";

const TRAIL = 4000; // Milliseconds.
const BODY = 0.2; // Metres: a dot's radius, where the map is large enough.

const map = new Panel($("#live-map"), { isMap: true });
let site = null;
let recent = [];
let listed = "";

const colourOf = (id) => `hsl(${((id ?? 0) * 222.5) % 360} 70% 42%)`;
const row = (name, value, kind = "") => html("li", {}, html("span", {}, name), html("b", { class: kind }, value));

function tile(name, count, isRaised) {
  const figure = count === null ? html("b", { class: "unknown" }, "unknown") : html("b", {}, count);
  return html("div", { class: isRaised ? "card raised" : "card", "data-name": name }, figure, html("span", {}, name));
}

function paintPeople() {
  map.moving.replaceChildren();
  if (!map.matrix) return;
  const layer = map.moving;
  const radius = Math.max(5, Math.min(BODY * map.zoom, 11));
  for (const { id, x, y } of recent.at(-1)?.people ?? []) {
    const past = id === null ? [] : recent.flatMap((state) => state.people.filter((person) => person.id === id));
    map.path(past.map((person) => [person.x, person.y]), "trail", { layer }).style.color = colourOf(id);
    map.dot([x, y], "person", { radius, layer }).style.color = colourOf(id);
  }
}

function paintMap() {
  if (!site) return;
  const counts = recent.at(-1)?.zones ?? {};
  const title = (name) => `${name}: ${Object.hasOwn(counts, name) ? counts[name] ?? "?" : "?"}`;
  map.show(site.layout.bounds, (panel) => {
    paintFloor(panel, site.drawing, site.layout, site.planVersion, title);
    paintPeople();
  });
}

function list({ total, zones, alerts, crossings, cameras }) {
  const rules = Object.entries(site?.drawing.alerts ?? {});
  const isRaised = (zone) => rules.some(([name, rule]) => rule.zone === zone && alerts[name] === true);
  $("#counts").replaceChildren(
    tile("whole area", total),
    ...Object.entries(zones).map(([name, count]) => tile(name, count, isRaised(name))),
  );
  $("#live-alerts").replaceChildren(
    ...Object.entries(alerts).map(([name, on]) => row(name, on ? "raised" : "clear", on ? "bad" : "good")),
  );
  $("#live-crossings").replaceChildren(
    ...Object.entries(crossings).flatMap(([line, ways]) => Object.entries(ways).map(([way, n]) => row(`${line}: ${way}`, n))),
  );
  $("#live-cameras").replaceChildren(
    ...Object.entries(cameras).map(([name, state]) => row(name, state, state === "up" ? "good" : "bad")),
  );
}

export function showSite(saved) {
  site = saved;
  listed = "";
  $("#source").textContent = site.is_recorded ? "These are recordings, played at their true speed." : "";
  paintMap();
}

export function showState(state) {
  const now = Date.parse(state.time);
  recent = [...recent.filter((past) => Math.abs(now - Date.parse(past.time)) < TRAIL), state];
  const figures = JSON.stringify({ ...state, time: null, people: null });
  if (figures === listed) return paintPeople();
  listed = figures;
  list(state);
  paintMap();
}

// Once the service is out of reach, its last counts must not pass for the present ones.
export function showUnknown() {
  const last = recent.at(-1);
  if (!last) return;
  const all = (entries, value) => Object.fromEntries(Object.keys(entries).map((name) => [name, value]));
  showState({ ...last, people: [], total: null, zones: all(last.zones, null), cameras: all(last.cameras, "unknown") });
}
