// The set-up page's pictures, one for each camera.

import { $, address, html } from "./dom.js";
import { matchedPoints } from "./lists.js";
import { Panel } from "./panel.js";

export function enlarge(event) {
  const isLarge = event.target.closest(".card").classList.toggle("enlarged");
  event.target.textContent = isLarge ? "Reduce" : "Enlarge";
}

export function paintPoints(panel, points) {
  for (const [number, at] of points) {
    panel.dot(at, "point");
    panel.name(number, at, "point", 14);
  }
}

export function paintSketch(panel, corners) {
  panel.path(corners, "sketch");
  for (const corner of corners) panel.dot(corner, "sketch", { radius: 4 });
}

export class View {
  #taken = null;

  // `onClick` takes a pixel, and `onHeight` metres or null.
  constructor(camera, index, onClick, onHeight) {
    this.camera = camera;
    this.index = index;
    const holder = html("div", { class: "panel" });
    const onchange = () => onHeight(this.height.value ? Number(this.height.value) : null);
    this.height = html("input", { type: "number", min: 0, step: "any", onchange });
    const doubt = camera.uncertainty === null ? "calibrated" : `good to ${camera.uncertainty} m`;
    const title = [html("h2", {}, camera.name), html("small", {}, camera.is_calibrated ? doubt : "not calibrated")];
    const card = html(
      "section",
      { class: "card view", "data-name": camera.name },
      html("div", { class: "controls" }, ...title, html("button", { class: "enlarge", onclick: enlarge }, "Enlarge")),
      holder,
      html("small", {}, html("label", {}, "Its height, if you know it: ", this.height, " m")),
    );
    $("#views").append(card);
    this.panel = new Panel(holder, { onClick: (pixel) => this.#contains(pixel) && onClick(pixel) });
  }

  #contains(pixel) {
    return pixel.every((value, axis) => value >= -0.5 && value <= this.camera.size[axis] - 0.5);
  }

  // A new still, which is shown once it has come.
  refresh(then) {
    const image = new Image();
    image.onload = () => {
      const canvas = html("canvas", { width: image.width, height: image.height });
      canvas.getContext("2d").drawImage(image, 0, 0);
      this.#taken = canvas.toDataURL("image/jpeg");
      then();
    };
    image.src = address(`api/stills/${this.index}?${Date.now()}`);
  }

  get hasStill() {
    return this.#taken !== null;
  }

  paint(drawing, layout, tool) {
    const { name, size } = this.camera;
    const own = drawing.cameras[name];
    const view = Object.hasOwn(layout.views, name) ? layout.views[name] : { grid: [], shapes: [], sketch: [] };
    if (document.activeElement !== this.height) this.height.value = own.height ?? "";
    this.panel.show([[-0.5, -0.5], size.map((side) => side - 0.5)], (panel) => {
      panel.picture("still", this.#taken, size);
      if (!this.hasStill) panel.name("no picture yet", size.map((side) => side / 2), "scale");
      for (const piece of view.grid) panel.path(piece, "rule");
      for (const polygon of own.ignore) panel.path(polygon, "ignore", { closed: true });
      for (const shape of view.shapes) {
        for (const piece of shape.pieces) panel.path(piece, shape.kind);
        if (shape.name && shape.anchor) panel.name(shape.name, shape.anchor, shape.kind);
      }
      for (const corner of view.sketch) panel.dot(corner, "sketch", { radius: 4 });
      if (tool?.camera === name) paintSketch(panel, tool.pixels);
      const points = matchedPoints(drawing).filter(({ camera }) => camera === name);
      paintPoints(panel, points.map(({ number, row }) => [number, row.slice(0, 2)]));
    });
  }
}
