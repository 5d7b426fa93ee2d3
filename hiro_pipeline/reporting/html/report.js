const filters = document.getElementById("filters");
const ideas = [...document.querySelectorAll(".idea")];

function filter() {
  const { state, outcome, words } = Object.fromEntries(new FormData(filters));
  for (const idea of ideas) {
    idea.hidden = !(
      ["", idea.dataset.state].includes(state) &&
      ["", idea.dataset.outcome].includes(outcome) &&
      idea.firstElementChild.textContent.toLowerCase().includes(words.trim().toLowerCase())
    );
  }
  document.getElementById("no-match").hidden = ideas.some((idea) => !idea.hidden);
}

function unfold(fragment) {
  const idea = ideas.find((idea) => `#${idea.id}` === fragment);
  if (!idea) return;
  if (idea.hidden) filters.reset();
  filter();
  idea.open = true;
  idea.scrollIntoView();
}

if (filters) {
  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  for (const link of document.links) link.addEventListener("click", () => unfold(link.hash));
  // A browser fills the form in again on a reload, but only just before it shows the page.
  addEventListener("pageshow", () => {
    filter();
    unfold(location.hash);
  });
}
