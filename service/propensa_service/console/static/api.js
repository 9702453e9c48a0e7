// The public API, with the key that this tab holds.

const API = new URL("../v1/", import.meta.url); // under whatever prefix this script was served

export const session = {
  get key() { return sessionStorage.getItem("key"); },
  set key(key) { key ? sessionStorage.setItem("key", key) : sessionStorage.removeItem("key"); },
};

/** The response, or an error with the problem document's words and the HTTP status. */
export async function send(path, options = {}) {
  if (!/^[ -~]+$/.test(session.key ?? "")) {
    throw Object.assign(new Error("That is not an API key."), { status: 401 });
  }
  const headers = { ...options.headers, Authorization: `Bearer ${session.key}` };
  const response = await fetch(API + path, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const call = async (path, options) => (await send(path, options)).json();

export const submit = (request) =>
  call("analyses", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) });

export function asCurl(request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const fields = Object.entries(request).filter(([, value]) => value !== undefined);
  const body = `{\n${fields.map(([name, value]) => `    "${name}": ${JSON.stringify(value)}`).join(",\n")}\n  }`;
  return [
    `curl ${quoted(`${API}analyses`)}`,
    '-H "Authorization: Bearer $PROPENSA_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(body)}`,
  ].join(" \\\n  ");
}
