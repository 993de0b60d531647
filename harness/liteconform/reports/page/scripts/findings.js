// #findings?q=…&runtime=…: hides the findings that no matching result shows.
views.findings = (section, parameters) => {
  notify(section, renewRuntimes(parameters, "runtime"));
  showInForm(section, parameters);
  const found = searcher(parameters.get("q")), runtime = parameters.get("runtime");
  const shown = new Set(data.results.filter((result) => result.findings && (!runtime || labelOf(result) === runtime) && found(result))
    .flatMap((result) => result.findings));
  section.querySelectorAll(".finding").forEach((card, number) => (card.hidden = !shown.has(number)));
  section.querySelector("output").value = `${shown.size} of ${data.findings.length} findings`;
  return [parameters.get("q"), runtime];
};

// Those that a link's id stands for: itself or, once it is on record, whatever it has become.
function findingsCalled(id) {
  const having = (key) => [...data.findings.keys()].filter((number) => data.findings[number][key].includes(id));
  return having("ids").length ? having("ids") : having("former_ids");
}
