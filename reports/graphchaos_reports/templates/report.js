// Not every browser opens the <details> around a link's target by itself.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  for (let parent = target; parent; parent = parent.parentElement) {
    if (parent.tagName === "DETAILS") parent.open = true;
  }
  target.scrollIntoView();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && link.hash === location.hash) reveal(link.hash);
  if (event.target.matches(".command button")) copy(event.target);
});
for (const button of document.querySelectorAll(".command button")) button.hidden = false;
reveal(location.hash);
