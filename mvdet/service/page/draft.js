// The scene as it is being changed on the page, until it is saved.

import { request } from "./dom.js";

export const rounded = (point, decimals) => point.map((value) => Number(value.toFixed(decimals)));

// A name such as "__proto__" is a key like any other.
export const withEntry = (entries, name, value) => ({ ...entries, [name]: value });
export const without = (entries, keep) => Object.fromEntries(Object.entries(entries).filter(keep));

export class Draft {
  constructor(site) {
    this.site = site;
    this.drawing = structuredClone(site.drawing);
    this.upload = null;
    this.isScaled = true;
  }

  get isChanged() {
    return Boolean(this.upload) || JSON.stringify(this.drawing) !== JSON.stringify(this.site.drawing);
  }

  get planVersion() {
    return this.upload ? `upload=${this.upload}` : this.site.planVersion;
  }

  preview(sketch) {
    return request("POST", "api/preview", { drawing: this.drawing, upload: this.upload, sketch });
  }

  // Until it is scaled, it lies over what the map shows.
  async loadPlan(file, [[left, low], [right]]) {
    const { upload, size } = await request("POST", "api/plan", file);
    const scale = Number(((right - left) / size[0]).toPrecision(4));
    const origin = rounded([-left / scale, size[1] + low / scale], 1);
    this.upload = upload;
    this.drawing.plan = { metres_per_pixel: scale, origin, turn: 0, mirrored: false };
    this.isScaled = false;
  }

  removePlan() {
    this.drawing.plan = this.upload = null;
    this.isScaled = true;
  }

  // The matched points stay where they are on the plan.
  scalePlan(times) {
    const { plan, cameras } = this.drawing;
    plan.metres_per_pixel = Number((plan.metres_per_pixel * times).toPrecision(5));
    for (const camera of Object.values(cameras)) {
      camera.points = camera.points.map(([u, v, x, y]) => [u, v, ...rounded([x * times, y * times], 3)]);
    }
    this.isScaled = true;
  }

  async layPlan() {
    this.drawing = await request("POST", "api/plan/lay", { drawing: this.drawing });
    this.isScaled = true;
  }

  removeZone(name) {
    this.drawing.zones = without(this.drawing.zones, ([other]) => other !== name);
    this.drawing.alerts = without(this.drawing.alerts, ([, alert]) => alert.zone !== name);
  }

  save() {
    if (!this.isScaled) throw new Error("Scale the plan first, or remove it.");
    return request("PUT", "api/scene", { drawing: this.drawing, upload: this.upload, revision: this.site.revision });
  }
}
