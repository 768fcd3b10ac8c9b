// The guard that the migration Worker and the wrapper share. It is closed until the secret is set.

const MIN_SECRET_LENGTH = 16;

export const refusal = (status, error) => Response.json({ error }, { status });

const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));

/** The reply to a request that lacks the secret, or undefined if it has it. `holder` names this Worker. */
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
