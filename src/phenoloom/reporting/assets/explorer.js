// The explorer's search box, lists of neighbours and map.

const MOST_MATCHES = 10;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function conceptLabel(concepts, row, withSwatch = true) {
  const [name, code] = [concepts.name(row), concepts.codes[row]];
  const label = element("span", "", element("span", "name", name));
  if (folded(name) !== folded(code)) label.append(" ", element("span", "code", code));
  if (withSwatch) {
    const swatch = element("span", "swatch");
    swatch.style.setProperty("--mode", concepts.colours[concepts.modality[row]]);
    swatch.title = concepts.modalities[concepts.modality[row]];
    label.prepend(swatch);
  }
  return label;
}

class ConceptMap {
  constructor(canvas, concepts) {
    this.canvas = canvas;
    this.concepts = concepts;
    this.radius = Math.min(Math.max(120 / Math.sqrt(concepts.size), 1.5), 7);
    this.context = canvas.getContext("2d");
    this.context.globalAlpha = concepts.size > 2000 ? 0.55 : 0.8;
    for (let row = concepts.size - 1; row >= 0; row--) this.dot(row, this.radius);
    this.context.globalAlpha = 1;
    this.plain = this.context.getImageData(0, 0, canvas.width, canvas.height);
  }

  at(row, axis) {
    return this.canvas.width * (0.04 + (0.92 * this.concepts.points[2 * row + axis]) / 65535);
  }

  dot(row, radius) {
    const { context, concepts } = this;
    context.beginPath();
    context.arc(this.at(row, 0), this.at(row, 1), radius, 0, 2 * Math.PI);
    context.fillStyle = concepts.colours[concepts.modality[row]];
    context.fill();
  }

  mark(chosen, neighbours) {
    const { context } = this;
    context.putImageData(this.plain, 0, 0);
    context.strokeStyle = "#1f2a33";
    context.lineWidth = 1.5;
    for (const row of neighbours) {
      this.dot(row, Math.max(this.radius, 5));
      context.stroke();
    }
    context.lineWidth = 4;
    this.dot(chosen, 11);
    context.stroke();
  }

  // The row under the pointer, or -1.
  under({ offsetX, offsetY }) {
    const scale = this.canvas.width / this.canvas.clientWidth;
    let [found, least] = [-1, (12 * scale) ** 2];
    for (let row = 0; row < this.concepts.size; row++) {
      const distance =
        (this.at(row, 0) - offsetX * scale) ** 2 + (this.at(row, 1) - offsetY * scale) ** 2;
      if (distance < least) [found, least] = [row, distance];
    }
    return found;
  }
}

function neighbourLists(concepts, nearest, choose) {
  return nearest.flatMap((list, modality) => {
    const items = list.map(([row, cosine]) => {
      const similarity = element("span", "remark", cosine.toFixed(2));
      similarity.title = "Cosine similarity";
      const button = element("button", "", similarity, conceptLabel(concepts, row, false));
      button.addEventListener("click", () => choose(row));
      return element("li", "", button);
    });
    const heading = element("h4", "", `Nearest: ${concepts.modalities[modality]}`);
    return items.length ? [heading, element("ol", "", ...items)] : [];
  });
}

// Typing shows the best match at once; the arrow keys and the list choose another.
function setUpSearch(concepts, choose) {
  const [input, list] = [byId("search"), byId("matches")];
  let [matches, active] = [[], 0];
  const setOpen = (open) => {
    list.hidden = !open;
    input.setAttribute("aria-expanded", open);
    if (!open) input.removeAttribute("aria-activedescendant");
  };
  const activate = (place) => {
    active = (place + matches.length) % matches.length;
    [...list.children].forEach((item, at) => item.setAttribute("aria-selected", at === active));
    input.setAttribute("aria-activedescendant", `match-${active}`);
    choose(matches[active]);
  };
  input.addEventListener("input", () => {
    const asked = input.value.trim() !== "";
    const found = asked ? concepts.search(input.value) : [];
    matches = found.slice(0, MOST_MATCHES);
    const items = matches.map((row, place) => {
      const item = element("li", "", conceptLabel(concepts, row));
      item.id = `match-${place}`;
      item.setAttribute("role", "option");
      item.addEventListener("mousedown", () => activate(place));
      return item;
    });
    list.replaceChildren(...items);
    setOpen(matches.length > 0);
    if (matches.length) activate(0);
    const status = found.length
      ? `Matches: ${found.length.toLocaleString("en")}`
      : "No concept matches. It may be too rare to be shown.";
    byId("search-status").textContent = asked ? status : "";
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length) {
      event.preventDefault();
      setOpen(true);
      activate(active + step);
    } else if (event.key === "Enter" || event.key === "Escape") setOpen(false);
  });
  input.addEventListener("blur", () => setOpen(false));
}

function setUpExplorer(data) {
  const concepts = new Concepts(data);
  const map = new ConceptMap(byId("map"), concepts);
  const count = concepts.modalities.length > 2 ? 6 : 10;
  const choose = (row) => {
    const nearest = concepts.nearest(row, count);
    const hadFocus = byId("neighbours").contains(document.activeElement);
    byId("chosen").replaceChildren(conceptLabel(concepts, row));
    byId("neighbours").replaceChildren(...neighbourLists(concepts, nearest, choose));
    if (hadFocus) byId("neighbours").querySelector("button").focus({ preventScroll: true });
    map.mark(row, nearest.flat().map(([neighbour]) => neighbour));
  };
  setUpSearch(concepts, choose);

  const pointed = byId("pointed");
  map.canvas.addEventListener("mousemove", (event) => {
    const row = map.under(event);
    pointed.hidden = row < 0;
    if (row >= 0) pointed.replaceChildren(conceptLabel(concepts, row));
  });
  map.canvas.addEventListener("mouseleave", () => (pointed.hidden = true));
  map.canvas.addEventListener("click", (event) => {
    const row = map.under(event);
    if (row >= 0) choose(row);
  });
  choose(data.first);
}

if (byId("concept-data")) setUpExplorer(JSON.parse(byId("concept-data").textContent));
