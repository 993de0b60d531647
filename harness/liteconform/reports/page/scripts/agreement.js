// What an app would show, input by input: the photo with its boxes where there is one, and what is missing or extra.
const MOST_IN_OVERVIEW = 3;

function drawingOf(input, result) {
  if (input.photo) return photoSides(input, result);
  if (input.picture) return el("img", { src: input.picture, loading: "lazy", alt: `${input.name}, with the original's boxes beside the runtime's` });
  return input.marks.length > 0 && markSides(input.marks);
}

const shownOn = (input, result) =>
  el("figure", { class: "shown" },
    el("figcaption", {}, el("b", {}, input.name), input.tally && `: ${input.tally}`),
    input.changes.length > 0 && el("ul", {}, input.changes.map((line) => el("li", {}, line))),
    drawingOf(input, result));

function agreementSection(result) {
  const { reading, inputs, original, unlisted } = result.agreement;
  return [
    el("h3", {}, `Against ${original}`),
    reading && el("p", { class: "muted" }, `Detections are read as ${reading}.`),
    inputs.map((input) => shownOn(input, result)),
    reading && unlisted > 0 && el("p", { class: "muted" }, `The detections are the same on ${unlisted} more of your photos, which weren't copied.`),
  ];
}

// The overview has the first inputs on which a runtime changes something, or else one on which it doesn't.
for (const place of document.querySelectorAll(".changes-place")) {
  const result = resultAt(place), inputs = result.agreement?.inputs.filter((input) => input.tally) ?? [];
  const changed = inputs.filter((input) => input.changes.length), drawn = inputs.filter((input) => input.photo || input.picture);
  const shown = changed.length ? changed.slice(0, MOST_IN_OVERVIEW) : drawn.slice(0, 1), rest = inputs.length - shown.length;
  if (!shown.length) continue;
  fill(place, {}, [el("h3", {}, changed.length ? `Detections that differ on ${labelOf(result)}` : `The detections are the same on ${labelOf(result)}`),
    shown.map((input) => shownOn(input, result)), rest > 0 && el("p", {}, el("a", { href: linkTo(result) }, `See ${rest} more ${rest === 1 ? "input" : "inputs"}`))]);
}
