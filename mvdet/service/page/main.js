// The three screens, and the stream of events that keeps them up to date.

import { $, $$, address, html, request } from "./dom.js";
import * as past from "./history.js";
import * as live from "./live.js";
import * as setup from "./setup.js";

const RETRY = 2000; // Milliseconds.

let revision = null;
let source = null;

function showFaults(faults) {
  $("#faults").replaceChildren(...faults.map((fault) => html("p", {}, fault)));
}

async function loadSite() {
  const site = await request("GET", "api/scene");
  site.layout = await request("POST", "api/preview", { drawing: site.drawing });
  site.planVersion = `revision=${site.revision}`;
  site.hasTrueMetres = !site.caveat && site.cameras.some((camera) => camera.is_calibrated);
  document.title = `${site.name} · mvdet`;
  live.showSite(site);
  past.showSite(site);
  setup.showSite(site, loadSite);
  return site;
}

function showScreen() {
  const name = ["live", "history", "setup"].find((one) => location.hash === `#${one}`) ?? "live";
  $$("main").forEach((screen) => (screen.hidden = screen.id !== name));
  $$("nav a").forEach((link) => link.toggleAttribute("aria-current", link.hash === `#${name}`));
  scrollTo(0, 0);
  if (name === "history") past.load();
  setup.refreshStills();
}

function showStatus(status) {
  showFaults(status.faults);
  setup.showStatus(status);
  $("#not-counting").hidden = status.is_counting || !status.revision;
  if (!status.revision || status.revision === revision) return;
  if (!location.hash && !status.is_counting) location.replace("#setup");
  revision = status.revision;
  loadSite().catch((error) => {
    revision = null;
    showFaults([...status.faults, error.message]);
  });
}

// A browser allows few connections to one host, so a tab that is out of sight gives its own up.
function listen() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource(address("api/events"));
  source.addEventListener("status", ({ data }) => showStatus(JSON.parse(data)));
  source.addEventListener("state", ({ data }) => {
    const state = JSON.parse(data);
    $("#clock").textContent = state.time.slice(11, 19);
    live.showState(state);
  });
  source.onerror = () => {
    source.close();
    showFaults(["The service cannot be reached. Trying again."]);
    live.showUnknown();
    setTimeout(listen, RETRY);
  };
}

addEventListener("hashchange", showScreen);
document.addEventListener("visibilitychange", listen);
showScreen();
listen();
