// The set-up page's lists of what has been drawn. `change` runs an edit, and shows its result.

import { $, html } from "./dom.js";
import { without } from "./draft.js";

// Numbered through all cameras, as the map and the pictures show them.
export function matchedPoints(drawing) {
  const all = Object.entries(drawing.cameras).flatMap(([camera, { points }]) => points.map((row) => ({ camera, row })));
  return all.map((point, index) => ({ ...point, number: String(index + 1) }));
}

export function fillLists(draft, change) {
  const { drawing } = draft;
  const item = (parts, remove) => html("li", {}, ...parts, html("button", { onclick: () => change(remove) }, "Remove"));
  const plain = (text, remove) => item([html("span", {}, text)], remove);
  const drop = (kind, name) => () => (drawing[kind] = without(drawing[kind], ([other]) => other !== name));
  const takeOut = (list, one) => () => list.splice(list.indexOf(one), 1);
  const coordinate = (row, column) => {
    const onchange = (event) => change(() => (row[column] = Number(event.target.value)));
    return html("input", { type: "number", step: "any", value: row[column], "aria-label": "xy"[column - 2], onchange });
  };

  $("#shapes").replaceChildren(
    ...(drawing.plan ? [plain("The plan", () => draft.removePlan())] : []),
    ...(drawing.area ? [plain("The area", () => (drawing.area = null))] : []),
    ...Object.keys(drawing.zones).map((name) => plain(`Zone: ${name}`, () => draft.removeZone(name))),
    ...Object.entries(drawing.lines).map(([name, { left, right }]) => plain(`Line: ${name} (${left}, ${right})`, drop("lines", name))),
    ...Object.entries(drawing.cameras).flatMap(([name, { ignore }]) =>
      ignore.map((polygon, n) => plain(`Ignored in ${name}: ${n + 1}`, takeOut(ignore, polygon))),
    ),
  );
  $("#points").replaceChildren(
    ...matchedPoints(drawing).map(({ camera, row, number }) =>
      item([html("span", {}, `${number}. ${camera}`), coordinate(row, 2), coordinate(row, 3)], takeOut(drawing.cameras[camera].points, row)),
    ),
  );
  $("#alerts").replaceChildren(
    ...Object.entries(drawing.alerts).map(([name, alert]) =>
      plain(`${name}: over ${alert.over} in ${alert.zone} for ${alert.for} s`, drop("alerts", name)),
    ),
  );
  const choice = $("#new-alert").zone;
  const chosen = choice.value;
  choice.replaceChildren(...Object.keys(drawing.zones).map((name) => new Option(name, name, false, name === chosen)));
  $("#new-alert button").disabled = !choice.length;
}
