// Pins the save bar once the kit's form has changed, and uploads a photo as soon as it is chosen.
document.addEventListener("input", ({ target }) => target.closest("#kit")?.setAttribute("data-changed", ""));

document.querySelector("#file").addEventListener("change", ({ target }) => {
  if (target.files.length) target.form.requestSubmit();
});
