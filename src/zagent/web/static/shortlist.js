// Filters the shortlist form's talents by name. Checked ones stay visible.
const filter = document.querySelector("[data-filter]");

filter?.addEventListener("input", () => {
  const query = filter.value.trim().toLowerCase();
  for (const choice of document.querySelectorAll(".candidates .choice")) {
    choice.hidden = !choice.control.checked && !choice.textContent.toLowerCase().includes(query);
  }
});

filter?.addEventListener("keydown", (event) => {
  if (event.key === "Enter") event.preventDefault();
});
