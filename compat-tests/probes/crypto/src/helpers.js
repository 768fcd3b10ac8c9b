export const { subtle } = crypto;
export const utf8 = (text) => new TextEncoder().encode(text);
export const hex = (buffer) => new Uint8Array(buffer).toHex();
export const counting = (length) => Uint8Array.from({ length }, (_, i) => i);
export const MESSAGE = utf8("message");
export const HASHES = ["MD5", "SHA-1", "SHA-256", "SHA-384", "SHA-512"];

/** A case for each item, to pass to `attempts`. */
export const each = (items, run) => Object.fromEntries(items.map((item) => [JSON.stringify(item), () => run(item)]));

/** As text, so that the order of members counts. */
export const exported = async (format, key) => {
  const result = await subtle.exportKey(format, key);
  return format === "jwk" ? JSON.stringify(result) : hex(result);
};
export const shown = (key) => JSON.stringify(key);
