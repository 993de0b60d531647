// #findings?q=…&runtime=…: hides the findings that don't match.
views.findings = (section, parameters) => {
  const found = searcher(parameters.get("q")), runtime = parameters.get("runtime");
  const cards = [...section.querySelectorAll(".finding")];
  for (const card of cards) {
    const affected = [...card.querySelectorAll("[data-runtime]")].map((tag) => tag.dataset.runtime);
    card.hidden = !found(card.textContent.toLowerCase()) || Boolean(runtime && !affected.includes(runtime));
  }
  section.querySelector("output").value = `${cards.filter((card) => !card.hidden).length} of ${cards.length} findings`;
};
