// #results?q=…&runtime=…&feature=…&grade=…&finding=…: a filtered list, drawn a page at a time.
const PAGE = 100;
const SEVERITY = Object.fromEntries(Object.keys(data.grades).map((grade, rank) => [grade, rank]));
const FINE = ["expected", "known", "fixed", "moot"];

function searchText(result) {
  const titles = (result.findings ?? []).map((number) => data.findings[number].title);
  result.text ??= [data.cases[result.case].id, data.columns[result.column], result.summary, result.failure?.message, ...titles]
    .join(" ").toLowerCase();
  return result.text;
}

views.results = (section, parameters) => {
  const { q, runtime, feature, grade, finding } = Object.fromEntries(parameters);
  const found = searcher(q), members = new Set(Object.hasOwn(data.features, feature) ? data.features[feature] : []);
  const matches = data.results.filter((result) =>
    (!runtime || data.columns[result.column] === runtime)
    && (!feature || members.has(result.case))
    && (!grade || (grade === "news" ? !FINE.includes(result.status) : result.grade === grade))
    && (!finding || result.findings?.includes(+finding))
    && (!q || found(searchText(result))),
  ).sort((a, b) => SEVERITY[a.grade] - SEVERITY[b.grade]);

  const list = el("ul", { class: "matches card" }), more = el("button", { type: "button" }, "Show more");
  const line = (result) => el("li", {},
    el("span", {}, badge(result.grade)),
    el("a", { href: linkTo(result) }, data.cases[result.case].id),
    el("span", {}, data.columns[result.column]),
    el("span", { class: "muted" }, result.summary !== "pass" && result.summary));
  function extend() {
    const lines = matches.slice(list.children.length, list.children.length + PAGE).map(line);
    list.append(...lines);
    more.hidden = list.children.length === matches.length;
    return lines[0];
  }
  more.addEventListener("click", () => extend().querySelector("a").focus());
  extend();
  section.querySelector("output").value = `${matches.length} of ${data.results.length} results, the worst first`;
  section.querySelector("#matches").replaceChildren(el("div", {},
    finding && el("p", {}, "Only those that show: ", el("b", {}, data.findings[+finding]?.title), " ", el("a", { href: "#results" }, "Show all")),
    matches.length ? [list, more] : el("p", {}, "No result matches. ", el("a", { href: "#results" }, "Clear the filters"))));
};
