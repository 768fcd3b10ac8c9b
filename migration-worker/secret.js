// How the migration Worker reaches the wrapper, and the guard of both. It is closed until the secret is set.

/** @typedef {{ SOLID_WORKERD_MIGRATION_SECRET?: string, SOLID_WORKERD_HOLD?: string }} Secrets */

/** No request from outside has this host. */
export const EXPORT_URL = "https://solid-workerd-migration.invalid/export";
export const WRAPPER_HEADER = "solid-workerd-wrapper";

const MIN_SECRET_LENGTH = 16;

/** @param {number} status @param {string} error */
export const refusal = (status, error) => Response.json({ error }, { status });

/** @param {string} text */
const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));

/**
 * The reply to a request that lacks the secret, or undefined if it has it. `holder` names this Worker.
 * @param {Request} request @param {Secrets} env @param {string} holder
 */
export async function checkSecret(request, env, holder) {
  const secret = `${env.SOLID_WORKERD_MIGRATION_SECRET ?? ""}`.trim();
  if (secret.length < MIN_SECRET_LENGTH) {
    return refusal(503, `${holder} needs the secret SOLID_WORKERD_MIGRATION_SECRET, of ${MIN_SECRET_LENGTH} characters or more.`);
  }
  // Digests have one length, so not even the secret's length shows in the time.
  const [given, expected] = await Promise.all([digest(request.headers.get("Authorization") ?? ""), digest(`Bearer ${secret}`)]);
  if (crypto.subtle.timingSafeEqual(given, expected)) return undefined;
  return refusal(401, `${holder} has another SOLID_WORKERD_MIGRATION_SECRET.`);
}
