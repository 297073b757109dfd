// Requests go out one at a time, so keys typed ahead take effect in the order typed.

let queue = Promise.resolve();
let waiting = 0;

export function inTurn(work, onError) {
  waiting += 1;
  document.body.ariaBusy = true;
  queue = queue
    .then(work)
    .catch(onError)
    .finally(() => {
      waiting -= 1;
      document.body.ariaBusy = waiting > 0;
    });
}

export async function request(name, query) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(query) };
  const response = await fetch(`api/${name}`, options).catch(() => {
    throw new Error("Not saved: congeal review has stopped. Earlier corrections are safe.");
  });
  const content = await response.json();
  if (!response.ok) throw new Error(content.error);
  return content;
}

// Corrections that are still waiting their turn would be lost with the page.
addEventListener("beforeunload", (event) => waiting > 1 && event.preventDefault());
