// What an app would show, input by input: the photo with its boxes where there is one, and what was lost or gained.
const MOST_IN_OVERVIEW = 3;

const pictureOf = ({ name, picture }) =>
  el("a", { href: picture }, el("img", { src: picture, loading: "lazy", alt: `${name}, with the original's boxes beside the runtime's` }));

function shownOn(input) {
  return el("figure", { class: "shown" },
    el("figcaption", {}, el("b", {}, input.name), input.tally && `: ${input.tally}`),
    input.changes.length > 0 && el("ul", {}, input.changes.map((line) => el("li", {}, line))),
    input.picture ? pictureOf(input) : input.marks.length > 0 && markSides(input.marks));
}

const agreementSection = ({ reading, inputs }) => [
  el("h3", {}, "Against the original on LiteRT"),
  reading && el("p", { class: "muted" }, `Detections are read as ${reading}.`),
  inputs.map(shownOn),
];

// The overview has each runtime's first photos in small, and then in full the inputs on which something changes.
for (const place of document.querySelectorAll(".photos-place")) {
  const result = resultAt(place), photos = result.agreement.inputs.filter((input) => input.picture);
  fill(place, {}, photos.slice(0, MOST_IN_OVERVIEW).map(pictureOf));
  if (photos.length > MOST_IN_OVERVIEW) place.append(el("a", { href: linkTo(result) }, `All ${photos.length} photos`));
}

for (const place of document.querySelectorAll(".changes-place")) {
  const result = resultAt(place), changed = result.agreement?.inputs.filter((input) => input.tally && input.changes.length) ?? [];
  if (!changed.length) continue;
  const rest = changed.length - MOST_IN_OVERVIEW;
  fill(place, {}, [el("h3", {}, `What changes on ${labelOf(result)}`), changed.slice(0, MOST_IN_OVERVIEW).map(shownOn),
    rest > 0 && el("p", {}, el("a", { href: linkTo(result) }, `And ${rest} more`))]);
}
