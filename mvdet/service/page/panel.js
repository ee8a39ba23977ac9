// A drawing surface, in metres or in a camera's pixels. Strokes and names keep their size on the screen.

import { svg } from "./dom.js";

const LINE_HEIGHT = 17; // Pixels.
// Steps in lines and in half a name's width, the nearest first.
const NUDGES = [0, -1, 1, -2, 2, -3, 3, -4, 4].flatMap((down) => [0, -1, 1].map((aside) => [aside, down]));
NUDGES.sort((a, b) => 2 * Math.abs(a[0]) + Math.abs(a[1]) - 2 * Math.abs(b[0]) - Math.abs(b[1]));

const overlaps = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < LINE_HEIGHT;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export class Panel {
  #bounds = [[0, 0], [1, 1]];
  #paint = () => {};
  #pictures = svg("g");
  #shapes = svg("g");
  #names = svg("g");
  #placed = [];
  #shown = new Map();

  // `isMap`: Y runs up, and there is a margin.
  constructor(holder, { isMap = false, onClick = () => {} } = {}) {
    this.holder = holder;
    this.isMap = isMap;
    this.moving = svg("g");
    this.root = svg("svg", {}, this.#pictures, this.#shapes, this.moving, this.#names);
    this.root.onclick = (event) => {
      const box = this.root.getBoundingClientRect();
      onClick(this.place([event.clientX - box.left, event.clientY - box.top]));
    };
    holder.replaceChildren(this.root);
    new ResizeObserver(() => this.#repaint()).observe(holder);
  }

  show(bounds, paint) {
    this.#bounds = bounds;
    this.#paint = paint;
    const [[left, low], [right, high]] = bounds;
    const aspect = (right - left) / (high - low);
    this.holder.style.aspectRatio = this.isMap ? clamp(aspect, 0.8, 2) : aspect;
    this.#repaint();
  }

  #repaint() {
    const { width, height } = this.holder.getBoundingClientRect();
    if (!width) return;
    const [[left, low], [right, high]] = this.#bounds;
    const margin = this.isMap ? 56 : 0;
    const zoom = Math.min((width - margin) / (right - left), (height - margin) / (high - low));
    const down = this.isMap ? -zoom : zoom;
    this.size = [width, height];
    this.zoom = zoom;
    this.matrix = [zoom, 0, 0, down, (width - zoom * (left + right)) / 2, (height - down * (low + high)) / 2];
    this.#pictures.setAttribute("transform", `matrix(${this.matrix})`);
    this.#shapes.replaceChildren();
    this.#names.replaceChildren();
    this.#placed = [];
    this.#paint(this);
  }

  screen([x, y]) {
    const [across, , , down, left, top] = this.matrix;
    return [across * x + left, down * y + top];
  }

  place([x, y]) {
    const [across, , , down, left, top] = this.matrix;
    return [(x - left) / across, (y - top) / down];
  }

  // One for each `key`. It stays in place between paintings, so that it is not loaded again.
  picture(key, href, [width, height] = [], matrix = [1, 0, 0, 1, -0.5, -0.5]) {
    if (!this.#shown.has(key)) {
      this.#shown.set(key, this.#pictures.appendChild(svg("image", { preserveAspectRatio: "none" })));
    }
    const image = this.#shown.get(key);
    image.style.display = href ? "" : "none";
    if (!href) return;
    for (const [name, value] of Object.entries({ href, width, height, transform: `matrix(${matrix})` })) {
      if (image.getAttribute(name) !== String(value)) image.setAttribute(name, value);
    }
  }

  path(points, kind, { closed = false, layer = this.#shapes } = {}) {
    const attributes = { class: kind, points: points.map((point) => this.screen(point)).join(" ") };
    return layer.appendChild(svg(closed ? "polygon" : "polyline", attributes));
  }

  dot(point, kind, { radius = 5, layer = this.#shapes } = {}) {
    const [cx, cy] = this.screen(point);
    return layer.appendChild(svg("circle", { class: kind, cx, cy, r: radius }));
  }

  // Names keep clear of this place.
  reserve(point, width) {
    const [x, y] = this.screen(point);
    this.#placed.push({ x, y, width });
  }

  // Near `point`, and clear of the names before it.
  name(text, point, kind, lift = 0) {
    const element = this.#names.appendChild(svg("text", { class: kind }, text));
    const width = element.getComputedTextLength() + 6;
    const [x, y] = this.screen(point);
    const tries = NUDGES.map(([aside, down]) => ({
      width,
      x: clamp(x + (aside * width) / 2, width / 2, this.size[0] - width / 2),
      y: clamp(y - lift + down * LINE_HEIGHT, LINE_HEIGHT / 2, this.size[1] - LINE_HEIGHT / 2),
    }));
    const box = tries.find((one) => !this.#placed.some((other) => overlaps(one, other))) ?? tries[0];
    this.#placed.push(box);
    element.setAttribute("x", box.x);
    element.setAttribute("y", box.y);
  }
}
