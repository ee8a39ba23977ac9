// The floor from above: the plan, a grid, the shapes and the cameras.

import { address } from "./dom.js";

const ARROW = 26; // Pixels.
const LEAST_GRID = 18; // Pixels between the grid's lines.
const EDGE = 14; // Pixels from the map's edge, at which a camera beyond it is drawn.

const mean = (points) => [0, 1].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);
const moved = ([x, y], [dx, dy], times) => [x + dx * times, y + dy * times];

function paintGrid(panel) {
  const [left, high] = panel.place([0, 0]);
  const [right, low] = panel.place(panel.size);
  const step = [1, 2, 5, 10, 20, 50, 100].find((metres) => metres * panel.zoom >= LEAST_GRID);
  if (!step) return null;
  for (let x = Math.ceil(left / step) * step; x < right; x += step) panel.path([[x, low], [x, high]], "rule");
  for (let y = Math.ceil(low / step) * step; y < high; y += step) panel.path([[left, y], [right, y]], "rule");
  return step;
}

function paintLine(panel, name, { ends, left, right }) {
  const [dx, dy] = moved(ends[1], ends[0], -1);
  const reach = ARROW / panel.zoom / Math.hypot(dx, dy);
  const middle = mean(ends);
  panel.path(ends, "line");
  panel.reserve(middle, ARROW);
  panel.name(name, ends[0], "line");
  for (const [direction, way] of [[left, [-dy, dx]], [right, [dy, -dx]]]) {
    const neck = moved(middle, way, 0.7 * reach);
    const tip = moved(middle, way, reach);
    panel.path([middle, tip], "line");
    panel.path([moved(neck, [dx, dy], 0.2 * reach), tip, moved(neck, [dx, dy], -0.2 * reach)], "line");
    const clearance = 1.45 + (0.15 * direction.length * Math.abs(way[0])) / Math.hypot(dx, dy);
    panel.name(direction, moved(middle, way, clearance * reach), "line");
  }
}

function paintCamera(panel, name, { place, ahead }) {
  const at = panel.place(panel.screen(place).map((v, axis) => Math.max(EDGE, Math.min(v, panel.size[axis] - EDGE))));
  const front = moved(at, ahead, 20 / panel.zoom);
  const aside = [-ahead[1], ahead[0]];
  panel.path([at, moved(front, aside, 9 / panel.zoom), moved(front, aside, -9 / panel.zoom)], "camera", { closed: true });
  panel.dot(at, "camera", { radius: 4 });
  panel.reserve(moved(at, ahead, 8 / panel.zoom), 26);
  panel.name(name, moved(at, ahead, 42 / panel.zoom), "camera");
}

// `layout` is the service's preview of `drawing`. `planVersion` changes with the plan's picture.
export function paintFloor(panel, drawing, layout, planVersion, zoneTitle = (name) => name) {
  const { plan } = layout;
  panel.picture("plan", plan && address(`api/plan?${planVersion}`), plan?.size, plan?.matrix);
  const step = paintGrid(panel);
  if (layout.area) panel.path(layout.area, "area", { closed: true });
  for (const [name, line] of Object.entries(drawing.lines)) paintLine(panel, name, line);
  for (const [name, corners] of Object.entries(drawing.zones)) {
    panel.path(corners, "zone", { closed: true });
    panel.name(zoneTitle(name), layout.anchors[name] ?? mean(corners), "zone");
  }
  for (const [name, view] of Object.entries(layout.views)) paintCamera(panel, name, view);
  if (step) panel.name(`grid: ${step} m`, panel.place([panel.size[0] / 2, panel.size[1]]), "scale");
}
