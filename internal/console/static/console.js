// Every page works without this. It adds live updates, a sign of loading, and "Expand all".

const root = document.documentElement;
const connection = document.getElementById("connection");
const disconnected = document.getElementById("disconnected");

// update changes no more than it must, so that focus and selected text stay.
function update(old, next) {
  if (old.isEqualNode(next)) return;
  const sameShape = old.cloneNode().isEqualNode(next.cloneNode()) && old.childNodes.length === next.childNodes.length;
  if (!sameShape) return old.replaceWith(next);
  const children = [...next.childNodes];
  [...old.childNodes].forEach((child, i) => update(child, children[i]));
}

function apply(html) {
  const focused = document.activeElement?.id;
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const part of [...template.content.children]) update(document.getElementById(part.id), part);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function show(state, why) {
  if (connection.textContent !== state) connection.textContent = connection.dataset.state = state;
  disconnected.hidden = !why;
  const text = why ? `This page may be out of date. ${why}` : "";
  if (disconnected.textContent !== text) disconnected.textContent = text;
}

// The server sends something every ten seconds, so this much silence means a connection that has died unnoticed.
const silence = 45000;
let stream, timer;

function later(delay, action) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

function lose(why = "The console does not answer, and this page keeps trying. If you have restarted interlock ui, open the URL that it has printed.") {
  stream.close();
  show("Disconnected", why);
  later(2000, connect);
}

// A hidden tab has no stream, since a browser keeps only six connections to a host.
function connect() {
  stream?.close();
  clearTimeout(timer);
  if (document.hidden) return;
  stream = new EventSource(document.body.dataset.stream);
  later(silence, lose);
  stream.onerror = () => lose();
  stream.addEventListener("problem", (event) => lose(JSON.parse(event.data)));
  stream.addEventListener("again", () => {
    stream.close();
    later(250, connect);
  });
  stream.addEventListener("update", (event) => {
    apply(JSON.parse(event.data));
    show("Live");
    later(silence, lose);
  });
}

if (document.body.dataset.stream) {
  show("Connecting");
  document.addEventListener("visibilitychange", connect);
  connect();
}

addEventListener("pageshow", () => (root.ariaBusy = null));

addEventListener("submit", (event) => {
  if (root.ariaBusy && event.target.method === "post") event.preventDefault(); // a double tap must not decide twice
  else if (!event.submitter?.hasAttribute("data-download")) root.ariaBusy = "true";
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (link && !link.hash && !event.metaKey && !event.ctrlKey && !event.shiftKey && !event.altKey) root.ariaBusy = "true";
  const open = event.target.dataset.open;
  if (open) for (const diff of document.querySelectorAll(".diff")) diff.open = open === "true";
});

// Escape stops a page from loading, and no other event says so.
addEventListener("keydown", (event) => event.key === "Escape" && (root.ariaBusy = null));
