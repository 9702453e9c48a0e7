// Signing in, choosing the data and submitting.

import { catchUp, listAnalyses, showNew } from "./analyses.js";
import { call, send, session, submit } from "./api.js";
import { $, attempt } from "./dom.js";
import { request, showDataset } from "./question.js";

const datasets = new Map();
let lastRead = null; // the file uploaded last, and its stored copy

function addDataset(dataset, position) {
  datasets.set(dataset.id, dataset);
  const day = new Date(dataset.created_at).toLocaleDateString([], { dateStyle: "medium" });
  $("#dataset").add(new Option(`${dataset.name} (${day})`, dataset.id), position);
}

function describe({ name, rows, columns, reading }) {
  const sheet = reading?.sheet ? `, sheet ${reading.sheet}` : "";
  const listed = reading?.left_out.slice(0, 10).map(({ row, reason }) => `row ${row} (${reason})`) ?? [];
  if (reading?.left_out_rows > listed.length) listed.push(`${reading.left_out_rows - listed.length} more`);
  const leftOut = listed.length ? ` Left out: ${listed.join(", ")}.` : "";
  return `${name}${sheet}: ${rows?.toLocaleString() ?? "few"} rows, ${columns.length} columns.${leftOut}`;
}

function choose(dataset) {
  $("#dataset").value = dataset?.id ?? "";
  $("#data-status").textContent = dataset ? describe(dataset) : "";
  $("#delete").hidden = !dataset;
  showDataset(dataset);
}

async function erase({ id }) {
  await send(`datasets/${id}`, { method: "DELETE" });
  datasets.delete(id);
  $(`#dataset option[value="${id}"]`)?.remove();
}

async function deleteChosen() {
  const dataset = datasets.get($("#dataset").value);
  const outcome = "Its rows are erased and its running analyses cancelled. Results and reports stay.";
  if (!confirm(`Delete ${dataset.name}? ${outcome}`)) return;
  await erase(dataset);
  choose(null);
  $("#data-status").textContent = `${dataset.name} is deleted.`;
}

async function upload() {
  const file = $("#file").files[0];
  const body = new FormData();
  for (const [name, value] of new FormData($("#data"))) if (value) body.append(name, value);
  choose(null);
  $("#data-status").textContent = "Uploading and reading…";
  let dataset;
  try {
    dataset = await call("datasets", { method: "POST", body });
  } catch (error) {
    choose(null);
    $("#reading").open = error.status === 422;
    throw error;
  }
  addDataset(dataset, 1);
  choose(dataset);
  const replaced = lastRead?.file === file && lastRead.dataset;
  lastRead = { file, dataset };
  if (replaced && !(await call(`analyses?dataset_id=${replaced.id}&limit=1`)).items.length) await erase(replaced);
  await catchUp();
}

async function run() {
  const asked = request();
  if (!asked.outcomes.length) throw new Error("Tick at least one outcome.");
  if (!asked.covariates.length) throw new Error("Tick at least one covariate.");
  showNew(await submit(asked));
}

async function signIn(key) {
  session.key = key;
  try {
    const page = await call("datasets?limit=50");
    $("#dataset").replaceChildren(new Option("Choose…", ""));
    for (const dataset of page.items) addDataset(dataset);
    choose(null);
    await listAnalyses();
    showWorkspace(true);
  } catch (error) {
    if (error.status === 401) session.key = null;
    showWorkspace(false);
    throw error;
  }
}

function showWorkspace(shown) {
  $("#sign-in").hidden = shown;
  $("#workspace").hidden = $("#sign-out").hidden = !shown;
}

function start() {
  // A fragment is never sent to the server. It is taken out of the address bar and the tab's history.
  const key = new URLSearchParams(location.hash.slice(1)).get("key") ?? session.key;
  history.replaceState(null, "", location.pathname);
  if (key) attempt($("#sign-in"), () => signIn(key));
  else showWorkspace(false);
}

function onSubmit(form, work) {
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form, work, event.submitter);
  };
}

onSubmit($("#sign-in"), () => signIn($("#key").value.trim()));
onSubmit($("#data"), upload);
onSubmit($("#question"), run);
$("#file").onclick = () => { $("#file").value = ""; }; // or choosing a mended file again would be no change
$("#file").onchange = () => $("#file").files.length && attempt($("#data"), upload);
$("#dataset").onchange = () => attempt($("#data"), () => choose(datasets.get($("#dataset").value)));
$("#delete").onclick = () => attempt($("#data"), deleteChosen, $("#delete"));
$("#sign-out").onclick = () => {
  session.key = null;
  location.reload();
};
addEventListener("focus", () => $("#workspace").hidden || attempt($("#results"), catchUp));
addEventListener("hashchange", start);
start();
