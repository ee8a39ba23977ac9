// Building elements, and asking the service. Text is only ever added as text, never as HTML.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Without the user and the password, which fetch refuses in an address.
export const address = (path) => new URL(path, location.origin + location.pathname).href;

export async function request(method, path, content) {
  const isJson = content !== undefined && !(content instanceof Blob);
  const response = await fetch(address(path), {
    method,
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(content) : content,
  });
  if (response.ok) return response.json();
  if (response.status === 413) throw new Error("That file is larger than the limit of 20 MiB.");
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? response.statusText);
}
