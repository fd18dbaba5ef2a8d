// Keeps a script's requests in the account that the page was rendered for.
const { urlPrefix, account } = document.body.dataset;

// For paths built in a script. The server has already prefixed the URLs in the HTML.
export const addUrlPrefix = (path) => urlPrefix + path;

export const getOperatorSide = (element) => element.closest("[data-plays]")?.dataset.plays;

export function getRequestHeaders(element = document.body) {
  const side = getOperatorSide(element);
  return { ...(account && { "X-Page-Account": account }), ...(side && { "X-Plays": side }) };
}
