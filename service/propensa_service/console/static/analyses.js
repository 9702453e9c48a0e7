// The list of analyses: progress, cancelling, the finding and the downloads.

import { call, send } from "./api.js";
import { $, attempt, make } from "./dom.js";

const isActive = (analysis) => ["queued", "running"].includes(analysis.status);
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** A link cannot carry the key, so a file is fetched first and then given an address of its own. */
async function addressOf(path) {
  const address = URL.createObjectURL(await (await send(path)).blob());
  setTimeout(() => URL.revokeObjectURL(address), 3_600_000);
  return address;
}

async function openReport(path) {
  // Opened within the click: later, the browser would block it.
  const tab = window.open("");
  if (!tab) throw new Error("The browser blocked the new tab. Allow pop-ups here, or download the report.");
  tab.opener = null;
  tab.document.body.textContent = "Drawing the report…";
  try {
    tab.location = await addressOf(`${path}/report`);
  } catch (error) {
    tab.close();
    throw error;
  }
}

async function download(path, id, { file, type }) {
  const name = `${file.split("?")[0]}-${id}.${type}`;
  make("a", { href: await addressOf(`${path}/${file}`), download: name }).click();
}

function paint(card, analysis) {
  const running = analysis.status === "running";
  const { stage, fraction } = analysis.progress;
  $(".badge", card).className = `badge ${analysis.status}`;
  $(".badge", card).textContent = running ? stage.replaceAll("_", " ") : analysis.status;
  $("progress", card).value = fraction;
  $(".active", card).hidden = !isActive(analysis);
  $(".done", card).hidden = analysis.status !== "succeeded";
  $(".finding", card).textContent = analysis.error?.message ?? "";
}

async function follow(card, path, analysis) {
  const since = Date.now();
  paint(card, analysis);
  while (isActive(analysis) && card.isConnected) {
    // A held request would use up one of the browser's six connections for each job in the queue.
    await pause(Math.min(200 + (Date.now() - since) / 4, 2000));
    try {
      analysis = await call(path);
      paint(card, analysis);
    } catch (error) {
      if (error.status < 500) throw error;
      $(".badge", card).textContent = "waiting for the server"; // the job outlives a restart
    }
  }
  if (analysis.status !== "succeeded") return;
  const result = await call(`${path}/result`);
  $(".finding", card).textContent = result.summary;
  if (result.outcomes.some((outcome) => outcome.headline?.reliable === false)) {
    Object.assign($(".badge", card), { className: "badge unreliable", textContent: "not reliable" });
  }
}

function addCard(analysis, place) {
  const card = $("#analysis").content.firstElementChild.cloneNode(true);
  card.id = `analysis-${analysis.id}`;
  const path = `analyses/${analysis.id}`;
  const outcomes = analysis.spec.outcomes.map((outcome) => outcome.column).join(", ");
  $("h3", card).textContent = analysis.name || `Effect of ${analysis.spec.treatment.column} on ${outcomes}`;
  $("time", card).textContent = new Date(analysis.created_at).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const actions = {
    open: () => openReport(path),
    cancel: async () => paint(card, await call(`${path}/cancel`, { method: "POST" })),
  };
  for (const button of card.querySelectorAll("button")) {
    const work = actions[button.dataset.action] ?? (() => download(path, analysis.id, button.dataset));
    button.onclick = () => attempt(card, work, button);
  }
  $("#analyses")[place](card);
  $("#no-analyses").hidden = true;
  attempt(card, () => follow(card, path, analysis));
  return card;
}

const cardOf = (analysis, place) => document.getElementById(`analysis-${analysis.id}`) ?? addCard(analysis, place);

export function showNew(analysis) {
  cardOf(analysis, "prepend").scrollIntoView({ block: "center" });
}

/** Those submitted elsewhere since the list was drawn: by curl, or the server's own example. */
export async function catchUp() {
  const page = await call("analyses?limit=5");
  for (const analysis of page.items.reverse()) cardOf(analysis, "prepend");
}

export async function listAnalyses(cursor) {
  const page = await call(`analyses?${new URLSearchParams({ limit: 5, ...(cursor && { cursor }) })}`);
  if (!cursor) $("#analyses").replaceChildren();
  for (const analysis of page.items) cardOf(analysis, "append");
  $("#more").hidden = !page.next_cursor;
  $("#more").onclick = () => attempt($("#results"), () => listAnalyses(page.next_cursor), $("#more"));
}
