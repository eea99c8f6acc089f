// Sorting, filtering, renaming and downloading the phenotype cards. Text is only ever set as text.

const byId = (id) => document.getElementById(id);

// Lower case without accents, so that "sjogren" finds "Sjögren".
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const wordsOf = (text) => folded(text).split(/\s+/).filter(Boolean);

function downloadCsv(name, rows) {
  const cell = (value) => {
    // A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
    const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
    return `"${text.replaceAll('"', '""')}"`;
  };
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = name;
  link.click();
}

// Titles typed into the page. Where the browser refuses storage, they last until it is closed.
class TypedTitles {
  constructor(key) {
    this.key = key;
    try {
      this.titles = JSON.parse(localStorage.getItem(key)) ?? {};
    } catch {
      this.titles = {};
    }
  }

  set(number, title) {
    if (title) this.titles[number] = title;
    else delete this.titles[number];
    try {
      localStorage.setItem(this.key, JSON.stringify(this.titles));
    } catch {
      // See above.
    }
  }
}

function setUpRenaming(section, cards, titleOf) {
  const typed = new TypedTitles(`phenoloom-titles-${section.dataset.fingerprint}`);
  const saved = new Map(cards.map((card) => [card.dataset.number, titleOf(card)]));
  const show = () => {
    for (const place of document.querySelectorAll("[data-title-of]")) {
      const number = place.dataset.titleOf;
      place.textContent = typed.titles[number] ?? saved.get(number);
    }
    byId("rename-hint").hidden = Object.keys(typed.titles).length === 0;
  };
  show();

  for (const card of cards) {
    const { number } = card.dataset;
    const button = card.querySelector(".rename");
    const heading = card.querySelector("h3");
    const input = document.createElement("input");
    input.setAttribute("aria-label", `Title of phenotype ${number}`);
    input.placeholder = saved.get(number);
    heading.after(input);
    const setEditing = (editing) => {
      input.hidden = !editing;
      heading.hidden = button.hidden = editing;
    };
    setEditing(false);
    button.addEventListener("click", () => {
      input.value = titleOf(card);
      setEditing(true);
      input.focus();
      input.select();
    });
    input.addEventListener("blur", () => {
      const title = input.value.trim();
      typed.set(number, title === saved.get(number) ? "" : title);
      setEditing(false);
      show();
    });
    input.addEventListener("keydown", (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") input.value = titleOf(card);
      input.blur();
      button.focus();
    });
  }
}

function setUpCards(section) {
  const cards = [...byId("cards").children];
  const titleOf = (card) => card.querySelector("[data-title-of]").textContent;
  const codesOf = (card) => [...card.querySelectorAll("[data-code]")];
  setUpRenaming(section, cards, titleOf);

  byId("sort").addEventListener("change", ({ target: { value: key } }) => {
    const sign = key === "number" ? 1 : -1;
    byId("cards").append(...[...cards].sort((a, b) => sign * (a.dataset[key] - b.dataset[key])));
  });

  const filter = () => {
    const words = wordsOf(byId("filter").value);
    for (const card of cards) {
      const texts = [titleOf(card), ...codesOf(card).map((row) => row.textContent)].map(folded);
      card.hidden = !texts.some((text) => words.every((word) => text.includes(word)));
    }
    const shown = cards.filter((card) => !card.hidden).length;
    byId("filter-status").textContent = words.length ? `${shown} of ${cards.length} shown` : "";
  };
  byId("filter").addEventListener("input", filter);
  for (const link of document.querySelectorAll("a[href^='#phenotype-']")) {
    link.addEventListener("click", () => {
      byId("filter").value = "";
      filter();
    });
  }

  byId("download-titles").addEventListener("click", () => {
    const rows = cards.map((card) => [card.dataset.number, titleOf(card)]);
    downloadCsv("titles.csv", [["phenotype", "title"], ...rows]);
  });
  byId("download-phenotypes").addEventListener("click", () => {
    const rows = cards.flatMap((card) =>
      codesOf(card).map((row) => [
        card.dataset.number,
        titleOf(card),
        row.closest("[data-modality]").dataset.modality,
        row.dataset.code,
        row.querySelector(".name").textContent,
        row.dataset.weight,
      ]),
    );
    const header = ["phenotype", "title", "modality", "code", "name", "weight"];
    downloadCsv("phenotypes.csv", [header, ...rows]);
  });
}

if (byId("phenotypes")) setUpCards(byId("phenotypes"));
