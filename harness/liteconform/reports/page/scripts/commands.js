// Commands to copy, and the links to a reproducer's files.
function command(text) {
  const line = el("pre", {}, text), button = el("button", { type: "button" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(line); // a page served over plain HTTP has no clipboard
    await navigator.clipboard?.writeText(text).then(() => (button.textContent = "Copied"), () => {});
  });
  return el("div", { class: "command" }, line, button);
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// A reproducer is named by where it is now, so that its command works in any folder: on disk, or fetched from the site.
function rerunOf({ rerun, reproducer }) {
  if (!reproducer?.options) return rerun;
  const folder = new URL(".", new URL(reproducer.link, location.href));
  let path;
  try {
    path = decodeURIComponent(folder.pathname).replace(/^\/(?=[A-Za-z]:)|\/$/g, "");
  } catch { // a name that isn't UTF-8
    return rerun;
  }
  if (folder.protocol === "file:") return `liteconform run --suite ${quoted(path)} ${reproducer.options}`;
  const copy = `./${path.split("/").at(-1)}`;
  return `curl -fsSL --create-dirs -o ${quoted(`${copy}/scene.toml`)} ${quoted(`${folder}scene.toml`)} && liteconform run --suite ${quoted(copy)} ${reproducer.options}`;
}

const reproducerLinks = ({ name, link: href, files }) => [
  el("a", { href }, name),
  el("small", { class: "files" }, Object.entries(files).map(([file, address]) => [el("a", { href: address }, file), " "])),
];

for (const line of document.querySelectorAll(".to-copy")) line.replaceWith(command(line.textContent));
for (const place of document.querySelectorAll(".reproducer-place")) {
  const result = resultAt(place);
  place.replaceChildren(el("div", {}, reproducerLinks(result.reproducer), result.rerun && command(rerunOf(result))));
}
