// What a query finds. Every word must be there, and so must every "quoted phrase".
// A bare outcome or runtime, as in `mnn wrong`, means just that, and not a text that mentions it.
// A pasted line of a log has its own date, time and process number, so those are left out of both sides.
// Likewise "quantized" is read as "quantised".
const STAMP = /\b[iwef]\d{4} (?=\d\d:)|(\b\d{4}[-/]\d\d[-/]\d\d[ t])?\b\d\d:\d\d:\d[\d.,]*z?:?( +\d+\b)?/g;
const folded = (text) => text.toLowerCase().replace(STAMP, "").replace(/\[\]/g, "").replace(/iz(?=e|ing|ation)/g, "is").replace(/\s+/g, " ").trim();
const textOf = (...parts) => folded(parts.flat(Infinity).filter(Boolean).join("\0"));
const nameOf = (label) => folded(label.split(" ")[0]);
const outcomesOf = (result) => [result.grade, result.verdict, data.grades[result.grade][1], ...(result.also ?? [])];
const KEYWORDS = new Set([...data.columns.map(({ label }) => nameOf(label)), ...Object.keys(data.grades), "pass", "crashed"]);

// Each text is made when it is first wanted, and those of a case, a column and a finding are shared.
function textsOf(result) {
  const info = data.cases[result.case], column = data.columns[result.column], { failure, before } = result;
  info.text ??= textOf(info.id, info.why, info.properties.operator, info.properties.operators);
  column.text ??= textOf(column.label, column.about);
  const faults = (result.findings ?? []).map((number) => data.findings[number])
    .map((finding) => (finding.text ??= textOf(finding.title, finding.ids, finding.entries.map(Object.values))));
  return [info.text, column.text, ...faults, textOf(
    outcomesOf(result), STATUSES[result.status], result.summary, result.known, failure?.message, failure?.log, result.notes, result.cost,
    before?.known, before?.summary, before?.failure?.message, before?.failure?.log, result.flaws,
    result.culprits?.map(({ lines }) => lines), result.agreement?.inputs.map(({ name, changes }) => [name, changes]))];
}

// An option is found by its whole name, or as name=value. Any part of a name would find nearly every case.
function hasOption({ properties }, text) {
  const [asked, value] = text.split("="), name = Object.keys(properties).find((key) => key.replaceAll("ize", "ise") === asked);
  return name !== undefined && (value === undefined || folded(inWords(properties[name])) === value);
}

function searcher(query) {
  const whole = folded(query ?? "");
  const terms = [...whole.matchAll(/["“]([^"”]*)["”]?|\S+/g)].map(([word, phrase]) => ({ text: (phrase ?? word).trim(), bare: phrase === undefined }));
  if (!terms.length) return () => true;
  return (result) => {
    const says = (text) => (result.texts ??= textsOf(result)).some((each) => each.includes(text));
    const has = ({ text, bare }) => (bare && KEYWORDS.has(text)
      ? text === nameOf(labelOf(result)) || outcomesOf(result).includes(text)
      : says(text) || hasOption(data.cases[result.case], text));
    return terms.every(has) || (terms.length > 1 && says(whole)); // the second is for a line that was pasted
  };
}
