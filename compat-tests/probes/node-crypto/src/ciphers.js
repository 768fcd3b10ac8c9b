// Symmetric ciphers, and RSA encryption.
import { Buffer } from "node:buffer";
import crypto from "node:crypto";
import { probe } from "../../lib/probe.js";
import { EC, RSA } from "./fixtures.js";
import { counting, forEach, MESSAGE, outcomes, through } from "./helpers.js";

const AES = ["cbc", "ctr", "ecb", "ofb", "gcm"].flatMap((mode) => [128, 192, 256].map((bits) => `aes-${bits}-${mode}`));
const OTHERS = ["des-cbc", "des-ecb", "des-ede", "des-ede-cbc", "des-ede3-cbc", "rc2-cbc", "rc4", "chacha20-poly1305"];

function start(create, name, options) {
  const { keyLength, ivLength } = crypto.getCipherInfo(name);
  return create(name, counting(keyLength), counting(ivLength), options);
}
const cipher = (name, options) => start(crypto.createCipheriv, name, options);
const decipher = (name, options) => start(crypto.createDecipheriv, name, options);
const whole = (stream, input) => Buffer.concat([stream.update(input), stream.final()]);

probe("cipher-round-trips", () =>
  forEach([...AES, ...OTHERS], (name) => {
    const [forward, back] = [cipher(name), decipher(name)];
    const authenticated = /gcm|poly/.test(name);
    if (authenticated) for (const stream of [forward, back]) stream.setAAD("header");
    const sealed = whole(forward, MESSAGE);
    const tag = forward.getAuthTag();
    if (authenticated) back.setAuthTag(tag);
    return [
      crypto.getCipherInfo(name),
      crypto.getCiphers().includes(name),
      sealed,
      tag,
      whole(back, sealed).equals(MESSAGE),
    ];
  }),
);

probe("cipher-corners", () =>
  outcomes({
    text: () => cipher("aes-128-ctr").update("text", "utf8", "base64"),
    textWithoutEncoding: () => cipher("aes-128-ctr").update("text"),
    stream: () => through(cipher("aes-128-cbc"), "one", MESSAGE),
    noPadding: () => whole(cipher("aes-128-cbc").setAutoPadding(false), counting(16)),
    partBlock: () => whole(cipher("aes-128-cbc").setAutoPadding(false), counting(15)),
    badPadding: () => whole(decipher("aes-128-cbc"), counting(16)),
    nullIv: () => crypto.createCipheriv("aes-128-ecb", counting(16), null).final(),
    longNonce: () => whole(crypto.createCipheriv("aes-128-gcm", counting(16), counting(40)), MESSAGE),
    shortRc4Key: () => whole(crypto.createCipheriv("rc4", "key", ""), MESSAGE),
    tagLengths: () =>
      [{ authTagLength: 12 }, { authLengthTag: 12 }].map((options) => {
        const stream = cipher("aes-128-gcm", options);
        stream.final();
        return stream.getAuthTag();
      }),
    wrongTag: () => whole(decipher("aes-128-gcm").setAuthTag(counting(16)), MESSAGE),
    chachaWrongTag: () => decipher("chacha20-poly1305").setAuthTag(counting(16)).update(MESSAGE),
    chachaNoTag: () => decipher("chacha20-poly1305").update(MESSAGE),
    chachaInPieces() {
      const stream = cipher("chacha20-poly1305");
      return [stream.update(MESSAGE), stream.update(MESSAGE)];
    },
    oddTag: () => decipher("aes-128-gcm").setAuthTag(counting(5)),
    noTag: () => whole(decipher("aes-128-gcm"), MESSAGE),
    lateTag() {
      const [forward, back] = [cipher("aes-128-gcm"), decipher("aes-128-gcm")];
      return [back.update(whole(forward, MESSAGE)), back.setAuthTag(forward.getAuthTag()).final()];
    },
    earlyTag: () => cipher("aes-128-gcm").getAuthTag(),
    unauthenticated: () => cipher("aes-128-cbc").setAAD(MESSAGE),
    finalTwice() {
      const stream = cipher("aes-128-cbc");
      return [stream.final(), stream.final()];
    },
    keyLength: () => crypto.createCipheriv("aes-256-cbc", counting(16), counting(16)),
    ivLength: () => crypto.createCipheriv("aes-128-cbc", counting(16), counting(15)),
    unknown: () => crypto.createCipheriv("aes-128-cfb", counting(16), counting(16)),
    info: () => [crypto.getCipherInfo(419), crypto.getCipherInfo("aes-128-cbc", { keyLength: 3 }) ?? "none"],
  }),
);

probe("rsa-encryption", () => {
  const oaep = { key: RSA, padding: crypto.constants.RSA_PKCS1_OAEP_PADDING };
  const labelled = { ...oaep, oaepHash: "sha1", oaepLabel: "label" };
  return outcomes({
    defaultPadding: () => crypto.privateDecrypt({ key: RSA, padding: 1 }, crypto.publicEncrypt(RSA, MESSAGE)),
    defaultHash: () => crypto.privateDecrypt({ ...oaep, oaepHash: "sha256" }, crypto.publicEncrypt(oaep, MESSAGE)),
    label: () => crypto.privateDecrypt(labelled, crypto.publicEncrypt(labelled, "text")),
    wrongLabel: () => crypto.privateDecrypt({ ...labelled, oaepLabel: "x" }, crypto.publicEncrypt(labelled, "text")),
    noPadding: () => crypto.publicEncrypt({ key: RSA, padding: 3 }, counting(128)),
    withPrivate: () => crypto.privateEncrypt(RSA, MESSAGE),
    recovered: () => crypto.publicDecrypt(RSA, crypto.privateEncrypt(RSA, MESSAGE)),
    strayLabel: () => crypto.publicEncrypt({ key: RSA, oaepLabel: "label" }, MESSAGE),
    tooLong: () => crypto.publicEncrypt(RSA, counting(128)),
    wrongKind: () => crypto.publicEncrypt(EC, MESSAGE),
    wrongHalf: () => crypto.privateDecrypt(crypto.createPublicKey(RSA), MESSAGE),
    noData: () => crypto.publicEncrypt(RSA),
  });
});
