// A link names a runtime with its version, and outlives that version.
const seriesOf = (label) => label.replace(/^(\S+) [^\s(]+/, "$1");
const labelOf = (result) => data.columns[result.column].label;

// The column that stands for the one asked for, if any, and what the reader must then be told.
function columnFor(asked) {
  const column = data.columns.find(({ label }) => label === asked)
    ?? data.columns.findLast(({ label }) => seriesOf(label) === seriesOf(asked));
  if (!column) return { notice: `This report has no results for ${asked}, right or wrong.` };
  if (column.unavailable) return { column, notice: `${seriesOf(asked)} was unavailable for this report, so none of its answers were judged.` };
  const replaced = ![column.label, seriesOf(column.label)].includes(asked);
  return { column, notice: replaced && `${asked} is no longer in this report. This is ${column.label} instead.` };
}

// Puts that column in the address's place, and returns the notices.
function renewRuntimes(parameters, name) {
  const asked = parameters.getAll(name).filter(Boolean), found = asked.map(columnFor);
  parameters.delete(name);
  found.forEach(({ column }, i) => parameters.append(name, column?.label ?? asked[i]));
  return found.map(({ notice }) => notice);
}

const resultAt = ({ dataset }) =>
  data.results.find((each) => data.cases[each.case].id === dataset.case && labelOf(each) === dataset.runtime);

const linkTo = (result) => link("case", { id: data.cases[result.case].id, runtime: labelOf(result) });
