// The set-up screen: its tools, its buttons and its jobs.

import { $, $$, request } from "./dom.js";
import { Draft, withEntry } from "./draft.js";
import { paintFloor } from "./floor.js";
import { fillLists, matchedPoints } from "./lists.js";
import { Panel } from "./panel.js";
import { TOOLS } from "./tools.js";
import { View, enlarge, paintPoints, paintSketch } from "./views.js";

const STILLS_APART = 2000; // Milliseconds between tries, for a camera that has given none.

const bar = $("#bar");
const map = new Panel($("#setup-map"), { isMap: true, onClick: (point) => click(point, null) });
let draft = null;
let layout = null;
let views = [];
let tool = null;
let toolName = "none";
let job = null;
let isCounting = false;
let said = "";
let queue = Promise.resolve();
let reloadSite = async () => {};

// Edits run one after another, since each may wait for the service.
function change(edit) {
  queue = queue.then(async () => {
    if (!draft) return;
    let fault = "";
    try {
      await edit();
      layout = await draft.preview(tool?.sketch ?? []);
    } catch (error) {
      fault = error.message;
    }
    paint();
    showControls(fault);
    fillLists(draft, change);
  });
}

function click(point, camera) {
  change(() => tool?.click(point, camera));
}

function paint() {
  const { drawing } = draft;
  map.show(layout.bounds, (panel) => {
    paintFloor(panel, drawing, layout, draft.planVersion);
    for (const polygon of Object.values(layout.views).flatMap((view) => view.ignored_floor)) {
      panel.path(polygon, "ignore", { closed: true });
    }
    paintPoints(panel, matchedPoints(drawing).map(({ number, row }) => [number, row.slice(2)]));
    paintSketch(panel, tool?.sketch ?? []);
  });
  for (const view of views) view.paint(drawing, layout, tool);
}

function nextStep(site, isCalibrated) {
  if (job?.state === "running") return "It goes on if you close this page.";
  if (!isCalibrated) return "Next: calibrate. For true metres, first match points on a plan, or give a camera's height.";
  if (!Object.keys(site.drawing.zones).length) return "Check that the grid lies flat on the floor in every picture. Then draw a zone.";
  return isCounting ? "People are being counted." : "Next: adapt a model.";
}

function showControls(fault = "") {
  if (!draft) return;
  const { site, drawing, isChanged } = draft;
  const isBusy = job?.state === "running";
  if (isChanged || isBusy) said = "";
  const isCalibrated = site.cameras.every((camera) => camera.is_calibrated);
  $("#hint").textContent = fault || tool?.hint || (isChanged ? "There are changes to save." : said || nextStep(site, isCalibrated));
  $("#hint").className = fault ? "bad" : "";
  $("#setup").classList.toggle("drawing", Boolean(tool));
  $$("[data-for]").forEach((element) => (element.hidden = !element.dataset.for.split(" ").includes(toolName)));
  $$("[data-tool]").forEach((button) => button.setAttribute("aria-pressed", button.dataset.tool === toolName));
  $("#save").disabled = $("#discard").disabled = !isChanged;
  $("[data-tool=scale]").disabled = !drawing.plan;
  $("#lay-plan").hidden = !(drawing.plan && site.hasTrueMetres);
  $("[data-job=calibrate]").disabled = isBusy;
  $("[data-job=adapt]").disabled = isBusy || !isCalibrated;
}

function choose(name) {
  toolName = name;
  tool = name === "none" ? null : new TOOLS[name](draft);
  const taken = draft.drawing[`${name}s`];
  if (!taken) return;
  let number = 1;
  while (`${name} ${number}` in taken) number += 1;
  bar.elements.title.value = `${name} ${number}`;
}

function begin(site) {
  draft = new Draft(site);
  layout = site.layout;
  choose("none");
  $("#caveat").textContent = site.caveat ?? "";
  if (JSON.stringify(views.map((view) => view.camera)) === JSON.stringify(site.cameras)) return;
  $("#views").replaceChildren();
  views = site.cameras.map((camera, index) => {
    const onHeight = (metres) => change(() => (draft.drawing.cameras[camera.name].height = metres));
    return new View(camera, index, (pixel) => click(pixel, camera.name), onHeight);
  });
  refreshStills();
}

async function save() {
  await draft.save();
  begin(await reloadSite());
  said = `Saved to ${draft.site.name}.`;
}

export function refreshStills(which = () => true) {
  if (!$("#setup").hidden) views.filter(which).forEach((view) => view.refresh(paint));
}

// Changes that are not saved yet are kept. Saving them over another's is then refused.
export function showSite(site, reload) {
  reloadSite = reload;
  if (!draft) begin(site);
  change(() => draft.site.revision !== site.revision && !draft.isChanged && begin(site));
}

export function showStatus(status) {
  if (status.is_counting !== isCounting) {
    isCounting = status.is_counting;
    showControls();
  }
  showJob(status.job);
}

function showJob(status) {
  const wasBusy = job?.state === "running";
  job = status;
  $("#job").hidden = !job;
  if (!job) return;
  const isBusy = job.state === "running";
  $("#job h2").textContent = `${job.name}: ${job.stage}`;
  $("#job h2").className = { failed: "bad", done: "good" }[job.state] ?? "";
  $("#job progress").hidden = $("#stop-job").hidden = !isBusy;
  if (typeof job.percent === "number") $("#job progress").value = job.percent;
  else $("#job progress").removeAttribute("value");
  $("#job pre").textContent = job.lines.join("\n");
  $("#job pre").scrollTop = $("#job pre").scrollHeight;
  if (isBusy !== wasBusy) showControls();
}

for (const button of $$("[data-tool]")) {
  button.onclick = () => change(() => choose(button.dataset.tool === toolName ? "none" : button.dataset.tool));
}
for (const button of $$("[data-job]")) {
  button.onclick = () => change(async () => {
    if (draft.isChanged) await save();
    showJob(await request("POST", `api/jobs/${button.dataset.job}`));
  });
}
bar.onsubmit = (event) => {
  event.preventDefault();
  change(() => {
    tool?.finish(Object.fromEntries(new FormData(bar)), layout);
    choose("none");
  });
};
$("#new-alert").onsubmit = (event) => {
  event.preventDefault();
  const { title, zone, over, seconds } = Object.fromEntries(new FormData(event.target));
  const alert = { zone, over: Number(over), for: Number(seconds) };
  change(() => (draft.drawing.alerts = withEntry(draft.drawing.alerts, title, alert)));
};
$("#plan-file").onchange = ({ target }) => change(async () => {
  const [file] = target.files;
  target.value = "";
  if (!file) return;
  await draft.loadPlan(file, draft.site.layout.bounds);
  choose(draft.site.hasTrueMetres ? "match" : "scale");
  if (draft.site.hasTrueMetres) tool.hint += " Then press “Fit plan to cameras”.";
});
$("#load-plan").onclick = () => $("#plan-file").click();
$("#lay-plan").onclick = () => change(async () => {
  await draft.layPlan();
  choose("none");
});
$("#undo").onclick = () => change(() => tool?.undo());
$("#cancel").onclick = () => change(() => choose("none"));
$("#save").onclick = () => change(save);
$("#discard").onclick = () => change(async () => begin(await reloadSite()));
$("#stop-job").onclick = () => change(() => request("DELETE", "api/jobs"));
$("#boards .enlarge").onclick = enlarge;
addEventListener("beforeunload", (event) => draft?.isChanged && event.preventDefault());
setInterval(() => refreshStills((view) => !view.hasStill), STILLS_APART);
