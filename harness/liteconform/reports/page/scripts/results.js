// #results?q=…&runtime=…&feature=…&feature=…&grade=…&finding=…: a filtered list, drawn a page at a time.
const PAGE = 100;
const SEVERITY = Object.fromEntries(Object.keys(data.grades).map((grade, rank) => [grade, rank]));
const FINE = ["expected", "known", "fixed", "moot"];

views.results = (section, parameters) => {
  const notices = renewRuntimes(parameters, "runtime"), { q, runtime, grade, finding } = Object.fromEntries(parameters);
  const features = parameters.getAll("feature").filter(Boolean), isFeature = (id) => Object.hasOwn(data.features, id);
  const faults = finding ? findingsCalled(finding) : [];
  const lacking = [
    ...features.filter((id) => !isFeature(id)).map((id) => `This report has no feature called ${id}.`),
    finding && !faults.length && (/^\d+$/.test(finding)
      ? "This link is from an earlier report, and names a fault by its place in that one's list. Look for it under Findings."
      : `No result in this report shows ${finding}. It may have been fixed, or its runtime or cases weren't run.`),
  ].filter(Boolean);
  notify(section, [...notices, ...lacking]);
  fitFeatureLists(section, features.length);
  showInForm(section, parameters);

  const found = searcher(q), members = features.map((id) => new Set(isFeature(id) ? data.features[id].cases : []));
  const matches = data.results.filter((result) =>
    (!runtime || labelOf(result) === runtime)
    && members.every((cases) => cases.has(result.case))
    && (!grade || (grade === "news" ? !FINE.includes(result.status) : [result.grade, ...(result.also ?? [])].includes(grade)))
    && (!finding || faults.some((number) => result.findings?.includes(number)))
    && found(result),
  ).sort((a, b) => SEVERITY[a.grade] - SEVERITY[b.grade]);

  // An empty list must not read as a clean record, where it is the link that has gone stale.
  const stale = lacking.length > 0 || (runtime && (columnFor(runtime).column?.unavailable ?? true));
  const titles = faults.map((number) => data.findings[number].title).join("; ");
  section.querySelector("output").value = stale && !matches.length ? "" : `${matches.length} of ${data.results.length} results, the worst first`;
  section.querySelector("#matches").replaceChildren(el("div", {},
    titles && el("p", {}, "Only those that show: ", el("b", {}, titles), " ", el("a", { href: "#results" }, "Show all")),
    matches.length ? listOf(matches) : el("p", {}, !stale && "No result matches. ", el("a", { href: "#results" }, "Clear the filters"))));
  return [q, titles, runtime, ...features.filter(isFeature).map((id) => data.features[id].title), data.grades[grade]?.[1]];
};

// There is a list for each feature that is chosen, and one more for the next.
function fitFeatureLists(section, chosen) {
  const lists = [...section.querySelectorAll("[name=feature]")];
  for (const spare of lists.slice(chosen + 1)) {
    if (spare === document.activeElement) lists[chosen].focus();
    spare.remove();
  }
  while (lists.length <= chosen) {
    const next = fill(lists[0].cloneNode(true), { "aria-label": "Another feature" }, []);
    next.options[0].text = "and also…";
    lists.at(-1).after(next);
    lists.push(next);
  }
}

function listOf(matches) {
  const list = el("ul", { class: "matches card" }), more = el("button", { type: "button" }, "Show more");
  const line = (result) => el("li", {},
    el("span", {}, badge(result.grade)),
    el("a", { href: linkTo(result) }, data.cases[result.case].id),
    el("span", {}, labelOf(result)),
    el("span", { class: "muted" }, result.summary !== "pass" && result.summary));
  function extend(count) {
    const lines = matches.slice(list.children.length, list.children.length + count).map(line);
    fill(list, {}, lines);
    more.hidden = list.children.length === matches.length;
    return lines[0];
  }
  more.addEventListener("click", () => extend(PAGE).querySelector("a").focus());
  extend(Math.max(history.state?.listed ?? 0, PAGE));
  return [list, more];
}
