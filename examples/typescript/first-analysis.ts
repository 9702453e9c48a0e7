// Upload the example students, analyse them and print the effect, with generated types.

import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import createClient from "openapi-fetch";
import type { components, paths } from "./propensa.js";

function ok<T>({ data, error }: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

const client = createClient<paths>({
  baseUrl: process.env.PROPENSA_URL ?? "http://127.0.0.1:8000",
  headers: { Authorization: `Bearer ${process.env.PROPENSA_API_KEY}` },
});

// The generator types a file as a string, so the form itself is built by the serializer.
const path = process.argv[2];
const form = new FormData();
form.set("file", new Blob([await readFile(path)]), basename(path));
const dataset = ok(await client.POST("/v1/datasets", { body: { file: path }, bodySerializer: () => form }));

let analysis = ok(await client.POST("/v1/analyses", {
  body: {
    dataset_id: dataset.id,
    treatment: { column: "tutoring", treated: "yes" },
    outcomes: [{ column: "gpa" }],
    covariates: ["hs_gpa", "sat", "first_generation", "pell", "major", "campus", "age", "work_hours"],
  },
}));
const params = { path: { id: analysis.id } };
while (analysis.status === "queued" || analysis.status === "running") {
  analysis = ok(await client.GET("/v1/analyses/{id}", { params: { ...params, query: { wait: 55 } } }));
}
if (analysis.error) throw new Error(analysis.error.message);

const result = ok(await client.GET("/v1/analyses/{id}/result", { params }));
console.log(result.summary);
for (const { column, headline } of result.outcomes) {
  if (headline) console.log(`${column}: ${headline.estimate?.toFixed(3)}, reliable: ${headline.reliable}`);
}
