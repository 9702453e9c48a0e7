// The form that turns a dataset's columns into a request.

import { asCurl } from "./api.js";
import { $, fill, make } from "./dom.js";

const YES = /^(1|y|yes|true)$/i;
let dataset = null;
let rows = [];

const valuesOf = (name) => (dataset.columns.find((c) => c.name === name)?.values ?? []).map((v) => v.value);
const chosen = (id) => $(id).value || undefined;
const some = (list) => (list.length ? list : undefined);
const isNumeric = (column) => ["integer", "number"].includes(column.type);

/** Only yes is ever chosen for the user: of other values, none is more likely to be the one meant. */
function offer(select, values, blank) {
  fill(select, values, blank);
  select.value = values.find((value) => values.length === 2 && YES.test(value)) ?? "";
}

function describe(column) {
  if (column.ambiguity) return column.ambiguity;
  if (column.stray) return `Numbers, but row ${column.stray.row} holds “${column.stray.value}”`;
  if (isNumeric(column) && column.minimum != null) return `${column.minimum} to ${column.maximum}`;
  const values = (column.values ?? []).map((entry) => entry.value.slice(0, 40));
  if (values.length) return values.slice(0, 5).join(", ") + (values.length > 5 ? ", …" : "");
  return column.distinct == null ? "" : `${column.distinct.toLocaleString()} different values`;
}

function makeRow(column) {
  const box = (role) => make("input", { type: "checkbox", ariaLabel: `${column.name} ${role}` });
  const row = { column, outcome: box("is an outcome"), covariate: box("is a covariate"), codes: box("holds codes") };
  row.event = make("select", { ariaLabel: `Event of ${column.name}` });
  row.codesLabel = make("label", { title: "The numbers name categories" }, row.codes, "codes");
  row.needsEvent = Boolean(column.values) && (!isNumeric(column) || column.values.length === 2);
  if (row.needsEvent) offer(row.event, column.values.map((entry) => entry.value), "Which value?");
  row.outcome.onchange = () => { row.covariate.checked = false; };
  row.covariate.onchange = () => { row.outcome.checked = false; };
  const facts = column.type + (column.missing ? `, ${column.missing.toLocaleString()} missing` : "");
  row.element = make("tr", {},
    make("th", { scope: "row" }, column.name, make("small", {}, facts)),
    make("td", { className: "wide" }, describe(column), make("small", {}, column.note ?? "")),
    make("td", {}, row.outcome, row.event),
    make("td", {}, row.covariate, row.codesLabel));
  return row;
}

export function showDataset(shown) {
  dataset = shown;
  $("#question").hidden = !dataset;
  if (!dataset) return;
  const names = dataset.columns.map((column) => column.name);
  const grouping = dataset.columns.filter((column) => column.values?.length > 1).map((column) => column.name);
  $("#question").reset();
  $("#question > .error").textContent = "";
  fill($("#treatment"), grouping, "Choose…");
  for (const id of ["#subgroup", "#where"]) fill($(id), grouping, "None");
  for (const id of ["#cluster", "#id-column"]) fill($(id), names, "None");
  for (const id of ["#treated", "#control", "#where-value"]) fill($(id), []);
  rows = dataset.columns.map(makeRow);
  $("#columns").replaceChildren(...rows.map((row) => row.element));
  refresh();
}

export function request() {
  const outcomes = rows.filter((row) => row.outcome.checked);
  const covariates = rows.filter((row) => row.covariate.checked);
  return {
    dataset_id: dataset.id,
    name: chosen("#name"),
    treatment: { column: $("#treatment").value, treated: chosen("#treated"), control: chosen("#control") },
    outcomes: outcomes.map((row) => ({ column: row.column.name, event: row.event.value || undefined })),
    covariates: covariates.map((row) => row.column.name),
    categorical: some(covariates.filter((row) => row.codes.checked).map((row) => row.column.name)),
    where: chosen("#where") && [{ column: chosen("#where"), op: "in", values: [$("#where-value").value] }],
    estimand: chosen("#estimand"),
    propensity: chosen("#model") && { model: chosen("#model") },
    methods: chosen("#method") && [{ type: chosen("#method") }],
    subgroups: chosen("#subgroup") && [chosen("#subgroup")],
    cluster: chosen("#cluster"),
    id_column: chosen("#id-column"),
    explain: $("#explain").checked || undefined,
  };
}

function refresh() {
  const wanted = $("#find").value.trim().toLowerCase();
  for (const row of rows) {
    const taken = [$("#treatment").value, $("#id-column").value].includes(row.column.name);
    for (const box of [row.outcome, row.covariate]) {
      box.disabled = taken;
      box.checked &&= !taken;
    }
    row.event.hidden = !(row.outcome.checked && row.needsEvent);
    row.codesLabel.hidden = !(row.covariate.checked && row.column.type === "integer" && row.column.distinct > 2);
    row.element.hidden = !row.column.name.toLowerCase().includes(wanted);
  }
  $("#control").parentElement.hidden = $("#control").length === 0;
  $("#where-value").parentElement.hidden = !chosen("#where");
  const now = request();
  const counted = (list, noun) => `${list.length} ${noun}${list.length === 1 ? "" : "s"}`;
  $("#chosen").textContent = `${counted(now.outcomes, "outcome")}, ${counted(now.covariates, "covariate")}`;
  $("#curl").textContent = asCurl(now);
  $("#copy").textContent = "Copy";
}

function tickCovariates(ticked) {
  // An ID or free text has a value for nearly every row, and would be refused.
  const usable = ({ column }) => column.type !== "text" || column.distinct < dataset.rows / 2;
  for (const row of rows.filter((row) => !row.element.hidden)) {
    row.covariate.checked = ticked && !row.outcome.checked && (row.covariate.checked || usable(row));
  }
  refresh();
}

$("#treatment").onchange = () => {
  const values = valuesOf($("#treatment").value);
  offer($("#treated"), values, "Choose…");
  if (values.length > 2) fill($("#control"), values, "Choose…");
  else fill($("#control"), []);
};
$("#where").onchange = () => fill($("#where-value"), valuesOf($("#where").value));
$("#question").onchange = refresh;
$("#find").oninput = refresh;
$("#find").onkeydown = (event) => event.key !== "Enter";
$("#tick-all").onclick = () => tickCovariates(true);
$("#tick-none").onclick = () => tickCovariates(false);
$("#copy").onclick = async () => {
  // The clipboard is closed to pages served over plain HTTP, so the text is selected too.
  getSelection().selectAllChildren($("#curl"));
  await navigator.clipboard?.writeText($("#curl").textContent);
  $("#copy").textContent = navigator.clipboard ? "Copied" : "Selected: press Ctrl+C";
};
