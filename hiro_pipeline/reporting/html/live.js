// The server renders everything. This lays each new rendering over the old one, so that what is typed,
// ticked, unfolded or focused stays so.

const POLL_MS = 2000, NOTICE_MS = 8000;
const main = document.querySelector("main");
const notice = document.getElementById("notice"), offline = document.getElementById("offline");
// By idea, the candidate that this tab showed first. An approval names that one, so a diff that is
// swapped in by an update is refused once, and never approved unread.
const firstSeen = new Map();
let requests = 0, isPosting = false, shownSearch = location.search, noticeTimer;

const items = () => [...main.querySelectorAll(".item")];
const offers = () =>
  [...main.querySelectorAll("[type=hidden][name=seen]")].map((field) => [field.closest(".item"), ...field.value.split(" ")]);

function overlay(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""} ${node.getAttribute?.("class")?.split(" ")[0] ?? ""}`;
  const spare = new Map();
  for (const node of [...old.childNodes].reverse()) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.pop(), node]);
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  // An element that is moved loses its focus, so the text between elements gives way instead.
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) overlay(kept, node);
    while (kept instanceof Element && next && !(next instanceof Element)) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

function show(page) {
  const before = items(), focused = document.activeElement.closest(".item");
  localiseTimes(page);
  document.title = page.title;
  overlay(main, page.querySelector("main"));
  if (focused && !focused.isConnected) {
    const following = before.slice(before.indexOf(focused)).find((item) => item.isConnected);
    const same = items().find((item) => item.matches("article") && item.dataset.idea === focused.dataset.idea);
    if (same || following) visit(same ?? following, isPosting && focused.matches("article"));
  }
  markCards();
}

function remember() {
  for (const [, idea, candidate] of offers()) if (!firstSeen.has(idea)) firstSeen.set(idea, candidate);
}

function markCards() {
  remember();
  for (const [card, idea, candidate] of offers()) card.querySelector(".newer").hidden = firstSeen.get(idea) === candidate;
  const approve = main.querySelector("#selection .primary");
  const ticked = main.querySelectorAll("[name=seen]:checked").length;
  if (approve) approve.textContent = ticked ? `Approve ${ticked} selected` : "Approve selected";
}

function visit(item, scrolls = true) {
  item.focus({ preventScroll: true });
  if (scrolls) item.scrollIntoView({ block: item.matches("article") ? "start" : "nearest" });
}

function announce(fresh) {
  clearTimeout(noticeTimer);
  notice.togglePopover(false);
  notice.className = fresh.className;
  notice.replaceChildren(...fresh.childNodes);
  if (!notice.hasChildNodes()) return;
  notice.showPopover();
  if (!notice.className) noticeTimer = setTimeout(() => notice.togglePopover(false), NOTICE_MS);
}

// Null where nothing has changed, or nothing can be shown, or a later request has overtaken this one.
async function ask(options) {
  const number = ++requests;
  let trouble = "";
  try {
    const response = await fetch(location.pathname + location.search, options);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status === 304 || (number !== requests && !options.method)) return null;
    if (page.querySelector("main")?.dataset.version || (options.method && page.getElementById("notice"))) {
      return { page, ok: response.ok };
    }
    trouble = (page.querySelector("main .notice") ?? page.body).textContent;
  } catch {
    trouble = "Hiro does not answer. Is hiro up still running?";
  } finally {
    offline.textContent = `This page is out of date. ${trouble}`;
    offline.hidden = !trouble;
  }
  return null;
}

async function refresh() {
  const answer = await ask({ headers: { "If-None-Match": main.dataset.version } });
  if (answer) show(answer.page);
}

async function poll() {
  if (!document.hidden && !isPosting) await refresh();
  setTimeout(poll, POLL_MS);
}

async function post(form) {
  const fields = new URLSearchParams(new FormData(form));
  const named = fields.getAll("seen").map((seen) => seen.split(" ")[0]);
  if (isPosting) return;
  fields.delete("seen");
  for (const idea of named) fields.append("seen", `${idea} ${firstSeen.get(idea)}`);
  isPosting = true;
  main.setAttribute("aria-busy", "true");
  try {
    const answer = await ask({ method: "POST", body: fields });
    if (!answer) return;
    if (answer.ok) {
      if (form.popover) form.togglePopover(false);
      form.reset();
    }
    if (answer.page.querySelector("main").dataset.version) show(answer.page);
    announce(answer.page.getElementById("notice"));
    const newer = items().find((item) => named.includes(item.dataset.idea) && item.querySelector(".newer:not([hidden])"));
    if (newer) visit(newer);
    named.forEach((idea) => firstSeen.delete(idea));
    // Whoever sends a patch back expects another.
    if (!offers().some(([, idea]) => idea === fields.get("id"))) firstSeen.delete(fields.get("id"));
    remember();
  } finally {
    isPosting = false;
    main.removeAttribute("aria-busy");
  }
}

function search(form) {
  const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const wanted = fields.size ? `?${fields}` : "";
  if (wanted === location.search) return;
  history.pushState(null, "", location.pathname + wanted);
  shownSearch = location.search;
  main.dataset.version = "";
  refresh();
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  (event.target.getAttribute("method") === "post" ? post : search)(event.target);
});

main.addEventListener("change", ({ target }) => {
  if (target.matches("#filters select")) search(target.form);
  if (target.name === "seen") markCards();
});

main.addEventListener("click", (event) => {
  // The second click of a double click may fall on the card that has taken the first one's place.
  if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
  if (event.target.id !== "select-clear") return;
  for (const box of main.querySelectorAll(".item:not(.is-held) [type=checkbox][name=seen]")) box.checked = true;
  markCards();
});

addEventListener("popstate", () => location.search !== shownSearch && location.reload());

addEventListener("keydown", (event) => {
  const { key, target } = event, item = target.closest(".item"), all = items();
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) return target.form.requestSubmit();
  const isTyping = target.matches("textarea, select, input:not([type=checkbox])") || document.querySelector("form:popover-open");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = [...(item?.querySelectorAll("[data-key]") ?? [])].find((one) => one.dataset.key === key);
  const neighbour = { j: all[all.indexOf(item) + 1], k: all[all.indexOf(item) - 1] }[key];
  if (key === "/") document.querySelector("[type=search]").focus();
  else if (neighbour) visit(neighbour);
  else if (button && !event.repeat) button.click();
  else return;
  event.preventDefault();
});

markCards();
announce(notice.cloneNode(true));
setTimeout(poll, POLL_MS);
