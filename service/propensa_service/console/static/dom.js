// Users' text enters the page only as text nodes and properties, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function fill(select, values, blank) {
  const options = values.map((value) => new Option(value, value));
  select.replaceChildren(...(blank === undefined ? [] : [new Option(blank, "")]), ...options);
}

/** Do the work, and show in the container why it failed. */
export async function attempt(container, work, button) {
  const alert = $(":scope > .error", container);
  alert.textContent = "";
  if (button) button.disabled = true;
  try {
    await work();
  } catch (error) {
    alert.textContent = error.message;
    alert.scrollIntoView({ block: "nearest" });
  } finally {
    if (button) button.disabled = false;
  }
}
