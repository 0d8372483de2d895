const MOST_SHOWN = 50;
const search = document.getElementById("search");
const words = (text) => text.toLowerCase().split(/[\s(),']+/).filter(Boolean);
const accounts = [...document.querySelectorAll("#explanations details")].map((element) => {
  const name = words(element.querySelector("code").textContent).join(" ");
  return { element, name };
});

function filter() {
  const wanted = words(search.value);
  const exact = accounts.filter(({ name }) => name === wanted.join(" "));
  const near = accounts.filter(({ name }) => wanted.every((word) => name.includes(word)));
  const found = exact.length && search.value.includes(")") ? exact : near;
  const shown = new Set(found.slice(0, MOST_SHOWN));
  for (const account of accounts) account.element.hidden = !shown.has(account);
  if (found.length === 1) found[0].element.open = true;
  document.getElementById("found").textContent =
    `${found.length} of ${accounts.length} atoms match` +
    (found.length > MOST_SHOWN ? `; these are the first ${MOST_SHOWN}` : "");
}

function reveal(hash) {
  const element = document.getElementById(hash.slice(1));
  if (element?.tagName !== "DETAILS") return;
  element.hidden = false;
  element.open = true;
  element.scrollIntoView();
}

search.addEventListener("input", filter);
document.addEventListener("click", ({ target }) => target.hash && reveal(target.hash));
filter();
reveal(location.hash);
