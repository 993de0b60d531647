// The address after # says what is shown, so every view can be linked to. A view returns the words for its title.
const main = document.querySelector("main"), sections = [...main.querySelectorAll(":scope > section")], TITLE = document.title;
let current = null, drawn = null;

function address() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return [sections.find((section) => section.id === name) ?? sections[0], new URLSearchParams(query)];
}

function draw() {
  const [section, parameters] = address(), words = views[section.id]?.(section, parameters) ?? [];
  document.title = [words.filter(Boolean).join(", "), section.ariaLabel, TITLE].filter(Boolean).join(" · ");
  drawn = location.hash;
}

function route() {
  const [section] = address(), picking = Boolean(document.activeElement.closest(".picker"));
  for (const each of sections) each.hidden = each !== section;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = viewOf(tab) === section.id ? "page" : null;
  draw();
  if (history.state) returnTo(history.state, section);
  else if (picking && section === current) section.querySelector(".picker [aria-current]")?.focus();
  else {
    if (current) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  current = section;
}

for (const form of document.forms) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const [section, parameters] = address(), others = [...parameters].filter(([name]) => !form.elements.namedItem(name));
    history.replaceState(null, "", link(section.id, [...others, ...new FormData(form)]));
    draw();
  });
}

// Between a change of address and its drawing, what is on the screen belongs to another entry.
const leave = () => drawn === location.hash && keepPlace(current);
for (const moment of ["click", "scrollend", "pagehide"]) addEventListener(moment, leave);

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("[type=search], select")) return;
  event.preventDefault();
  if (!current.querySelector("[type=search]")) {
    leave();
    history.pushState(null, "", "#results");
    route();
  }
  current.querySelector("[type=search]").focus();
});
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", route);
route();
