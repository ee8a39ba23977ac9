// What clicks do. Each tool takes clicks in a camera's picture, or with no camera on the map.

import { request } from "./dom.js";
import { rounded, withEntry } from "./draft.js";

class Tool {
  sketch = []; // Corners on the floor.
  pixels = []; // Corners in the picture of `camera`.
  camera = null;
  most = Infinity;

  constructor(draft) {
    this.draft = draft;
  }

  async click(point, camera) {
    const onFloor = camera === null ? point : await request("POST", "api/floor", { camera, pixel: point });
    this.sketch = [...this.sketch.slice(0, this.most - 1), rounded(onFloor, 3)];
  }

  undo() {
    this.sketch.pop();
    this.pixels.pop();
  }

  corners(least) {
    if (this.sketch.length < least) throw new Error(`Click ${least} points${least < this.most ? " or more" : ""} first.`);
    return this.sketch.map((point) => rounded(point, 2));
  }
}

function named(text) {
  if (!text.trim()) throw new Error("Give it a name.");
  return text.trim();
}

class Scale extends Tool {
  hint = "Click two places on the plan, and say how far apart they are.";
  most = 2;

  click(point, camera) {
    if (camera !== null) throw new Error("Click on the plan, not in a picture.");
    return super.click(point, camera);
  }

  finish({ metres }) {
    this.corners(2);
    const [[x0, y0], [x1, y1]] = this.sketch;
    const times = metres / Math.hypot(x1 - x0, y1 - y0);
    if (!(times > 0 && times < Infinity)) throw new Error("Give the metres between two different places.");
    this.draft.scalePlan(times);
  }
}

class Match extends Tool {
  hint = "Click a spot on the floor in a picture, and the same spot on the map. Match three or more, far apart.";
  #matched = [];

  click(point, camera) {
    if (!this.draft.isScaled && !this.draft.site.hasTrueMetres) throw new Error("Scale the plan first.");
    if (camera === null) this.sketch = [rounded(point, 3)];
    else [this.camera, this.pixels] = [camera, [rounded(point, 1)]];
    if (!this.sketch.length || !this.pixels.length) return;
    const { points } = this.draft.drawing.cameras[this.camera];
    points.push([...this.pixels.pop(), ...this.sketch.pop()]);
    this.#matched.push(points);
  }

  undo() {
    if (this.sketch.length || this.pixels.length) super.undo();
    else this.#matched.pop()?.pop();
  }

  finish() {}
}

class Area extends Tool {
  hint = "Click the corners of the floor on which people are to be found.";

  finish() {
    this.draft.drawing.area = this.corners(3);
  }
}

class Zone extends Tool {
  hint = "Click the zone's corners, on the floor.";

  finish({ title }) {
    const { drawing } = this.draft;
    drawing.zones = withEntry(drawing.zones, named(title), this.corners(3));
  }
}

class Line extends Tool {
  hint = "Click the line's two ends. Left and right name a crossing to that side, looking from the first end.";
  most = 2;

  finish({ title, left, right }) {
    const { drawing } = this.draft;
    const line = { ends: this.corners(2), left: named(left), right: named(right) };
    if (line.left === line.right) throw new Error("Give the two directions different names.");
    drawing.lines = withEntry(drawing.lines, named(title), line);
  }
}

class Ignore extends Tool {
  hint = "Click around a mirror, a screen or a poster in one picture. On the map, it hides that floor in every picture.";

  click(point, camera) {
    if (camera !== this.camera) [this.camera, this.pixels, this.sketch] = [camera, [], []];
    if (camera === null) return super.click(point, camera);
    this.pixels.push(rounded(point, 1));
  }

  finish(_, layout) {
    const { cameras } = this.draft.drawing;
    if (this.pixels.length >= 3) return cameras[this.camera].ignore.push(this.pixels);
    this.corners(3);
    const showing = Object.entries(layout.views).filter(([, view]) => view.shows_sketch);
    if (!showing.length) throw new Error("No calibrated camera shows that. Draw it in a picture.");
    for (const [name, view] of showing) cameras[name].ignore.push(view.sketch);
  }
}

export const TOOLS = { scale: Scale, match: Match, area: Area, zone: Zone, line: Line, ignore: Ignore };
