// Stands for `node-fetch` and its kin, whether they are imported or required.
const send = (...args) => fetch(...args);

module.exports = Object.assign(send, {
  default: send,
  fetch: send,
  Headers,
  Request,
  Response,
  AbortController,
  AbortError: Error,
  FetchError: Error,
  isRedirect: (status) => [301, 302, 303, 307, 308].includes(status),
});
