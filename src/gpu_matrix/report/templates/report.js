const form = document.getElementById("filters");
const MOST_TESTS_OPENED = 200;

// The page never changes, so its text is read once.
const entries = [...document.querySelectorAll("article")].map((article) => ({
  article,
  suites: JSON.parse(article.dataset.suites),
  text: [...article.querySelectorAll(".searched")].map((each) => each.textContent).join("\n").toLowerCase(),
  list: article.querySelector("details"),
  wasOpen: article.querySelector("details")?.open,
  tests: [...article.querySelectorAll("details li")].map((item) => ({ item, name: item.textContent.toLowerCase() })),
}));

// Shows only the tests that have the text, or all of them if none has. Returns whether any has.
function narrowTests(entry, text) {
  const found = entry.tests.filter((test) => test.name.includes(text)).length;
  for (const { item, name } of entry.tests) {
    const hidden = found > 0 && !name.includes(text);
    if (item.hidden !== hidden) item.hidden = hidden;
  }
  if (entry.list) entry.list.open = text && found ? found <= MOST_TESTS_OPENED : entry.wasOpen;
  return found > 0;
}

function filter() {
  const text = form.elements.text.value.trim().toLowerCase();
  const [suite, kind, state] = ["suite", "kind", "state"].map((name) => form.elements[name].value);
  let shown = 0;
  for (const entry of entries) {
    const { article } = entry;
    const hasText = narrowTests(entry, text) || entry.text.includes(text);
    const isChosen =
      (!suite || entry.suites.includes(suite)) &&
      (!kind || article.dataset.kind === kind) &&
      (!state || article.dataset.states.split(" ").includes(state));
    article.hidden = !(hasText && isChosen);
    if (!article.hidden) shown += 1;
  }
  form.elements.count.value = `${shown} of ${entries.length} shown`;
  document.getElementById("rest").hidden = Boolean(text || suite || kind || state);
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("change", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  // A link to a cell or a log leads to a part that the filters hide.
  addEventListener("hashchange", () => {
    document.getElementById("rest").hidden = false;
    document.querySelector(":target")?.scrollIntoView();
  });
  filter();
}
