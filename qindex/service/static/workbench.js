// The pages are plain links and forms. This script adds the keyboard shortcuts, and submits forms
// without a reload, so that the next call appears sooner and an error leaves what was typed.
"use strict";

const busy = document.getElementById("busy");
const failure = document.getElementById("failure");
let submitting = false;
let shownPath = location.pathname;

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "escape") {
    failure.textContent = "";
    if (event.target.matches("input")) document.querySelector("main").focus({ preventScroll: true });
    return;
  }
  if (key === "enter" && event.target.matches("[data-theme-name]")) {
    // Enter goes on to the next group. Submitting here would apply a half-finished form.
    event.preventDefault();
    const stops = [...event.target.form.querySelectorAll("[data-theme-name], button")];
    stops[stops.indexOf(event.target) + 1].focus();
  }
  if (event.target.matches("input, select, textarea")) return;
  if (key === "enter" && event.target.matches("a, button, summary")) return;
  const control = document.querySelector(`[data-keys~="${CSS.escape(key)}"]`);
  if (!control) return;
  event.preventDefault();
  // A held or early key would decide on a call that the reviewer has not seen.
  if (event.repeat || submitting) return;
  if (control.matches("input")) control.focus();
  else control.click();
});

// A name given to one group is offered to the others, since equal names merge.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-theme-name]") || !target.value) return;
  if ([...target.list.options].some((option) => option.value === target.value)) return;
  target.list.prepend(new Option("", target.value));
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") {
    busy.textContent = form.dataset.busy ?? "Loading…";
    return;
  }
  event.preventDefault();
  if (submitting || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  submitting = true;
  failure.textContent = "";
  busy.textContent = form.dataset.busy ?? "Saving…";
  try {
    await submit(form, event.submitter);
  } catch (error) {
    failure.textContent = error.message;
  } finally {
    submitting = false;
    busy.textContent = "";
  }
});

async function submit(form, button) {
  const fields = new FormData(form, button);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await fetch(form.action, { method: "POST", body }).catch(() => {
    throw new Error("The server did not answer, so this may not be saved. Is it still running?");
  });
  if (response.status === 401) throw new Error("Open the link that the server printed to sign in again.");
  if (!response.ok) throw new Error((await response.json()).detail);
  show(await response.text(), response.url);
}

function show(html, url) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const main = page.querySelector("main");
  document.querySelector("main").replaceWith(main);
  document.title = page.title;
  if (new URL(url).pathname === location.pathname) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  shownPath = location.pathname;
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

// Going back over a page that `show` put in must load it. A jump within a page need not.
addEventListener("popstate", () => {
  if (location.pathname !== shownPath) location.reload();
});
addEventListener("pageshow", () => (busy.textContent = ""));

// The embedded report takes the height of its content, so that the page has one scroll bar.
for (const frame of document.querySelectorAll("iframe")) {
  const fit = () => {
    document.querySelector(".frame-loading").hidden = true;
    const root = frame.contentDocument.documentElement;
    new ResizeObserver(() => (frame.style.height = `${root.offsetHeight}px`)).observe(root);
  };
  frame.addEventListener("load", fit);
  if (frame.contentDocument.URL !== "about:blank") fit();
}
