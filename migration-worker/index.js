// Deployed beside the original Worker, this tells solid-workerd which id each name has, and reads wrapped objects.
import { checkSecret, EXPORT_URL, refusal, WRAPPER_HEADER } from "./secret.js";

/**
 * @import { Secrets } from "./secret.js"
 * @typedef {{ worker: string, class: string, binding: `CLASS_${number}` }} Class
 * @typedef {Secrets & { CLASSES: Class[] } & Record<Class["binding"], DurableObjectNamespace>} Bindings
 * @typedef {{ name: string, jurisdiction?: DurableObjectJurisdiction }} Name
 * @typedef {{ worker: string, class: string, names?: Name[], ids?: string[], id: string, after?: string | null }} Question
 */

const MAX_QUESTIONS = 1000;

/**
 * The bindings whose classes have been seen to have the wrapper.
 * @type {Set<string>}
 */
const wrapped = new Set();

export default {
  /** @param {Request} request @param {Bindings} env */
  async fetch(request, env) {
    const refused = await checkSecret(request, env, "The migration Worker");
    if (refused) return refused;
    const route = { "/ids": answerIds, "/export": exportPage }[new URL(request.url).pathname];
    if (request.method !== "POST" || route === undefined) return refusal(404, "It takes only POST /ids and POST /export.");
    const question = /** @type {Question | null} */ (await request.json().catch(() => null));
    if (question === null) return refusal(400, "The body is not a JSON object.");
    const binding = findBinding(env.CLASSES, question);
    if (binding === undefined) return refusal(404, `CLASSES in its wrangler.jsonc has no ${question.class} of ${question.worker}.`);
    try {
      return await route(env[binding], question, binding, request);
    } catch (error) {
      return refusal(502, `${error}`);
    }
  },
};

/**
 * The Worker's name counts only where several have a class of that name.
 * @param {Class[]} classes @param {Question} question
 */
function findBinding(classes, question) {
  const matches = classes.filter((entry) => entry.class === question.class);
  return (matches.length === 1 ? matches[0] : matches.find((entry) => entry.worker === question.worker))?.binding;
}

/** @param {DurableObjectNamespace} namespace @param {Question} question */
function answerIds(namespace, { names = [], ids = [] }) {
  if (![names, ids].every((list) => Array.isArray(list) && list.length <= MAX_QUESTIONS)) {
    return refusal(400, `names and ids are lists of at most ${MAX_QUESTIONS}.`);
  }
  /** @param {Name} name */
  const idOf = ({ name, jurisdiction }) => (jurisdiction ? namespace.jurisdiction(jurisdiction) : namespace).idFromName(name).toString();
  return Response.json({ names: names.map(idOf), ids: ids.map((digits) => jurisdictionOf(parseId(namespace, digits))) });
}

/** @param {DurableObjectId | undefined} id */
const jurisdictionOf = (id) => (id === undefined ? null : (id.jurisdiction ?? ""));

/** @param {DurableObjectNamespace} namespace @param {string} digits */
function parseId(namespace, digits) {
  try {
    return namespace.idFromString(digits);
  } catch {
    return undefined;
  }
}

/** @param {DurableObjectNamespace} namespace @param {Question} question @param {string} binding @param {Request} request */
async function exportPage(namespace, { class: className, id: digits, after = null }, binding, request) {
  const id = parseId(namespace, digits);
  if (id === undefined) return refusal(422, `It is not an id of ${className}.`);
  const object = namespace.get(id);
  // A class without the wrapper would take the request for one of its own, and must not see the secret.
  if (!wrapped.has(binding)) {
    const reply = await object.fetch(EXPORT_URL, { method: "OPTIONS" }).catch((error) => {
      if (error.retryable || error.overloaded) throw error;
    });
    await reply?.body?.cancel();
    if (!reply?.headers.has(WRAPPER_HEADER)) {
      return refusal(501, `${className} has no wrapper, or its constructor throws. Export it as migratable(${className}), and deploy.`);
    }
    wrapped.add(binding);
  }
  const headers = { Authorization: request.headers.get("Authorization") ?? "" };
  return object.fetch(EXPORT_URL, { method: "POST", headers, body: JSON.stringify({ after }) });
}
