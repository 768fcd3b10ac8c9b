// Keys, signatures, agreement and certificates.
import crypto from "node:crypto";
import { inspect, promisify } from "node:util";
import { probe } from "../../lib/probe.js";
import { AUTHORITY, EC, ED25519, LEAF, LOCKED_PKCS8, LOCKED_SEC1, RSA } from "./fixtures.js";
import { counting, forEach, MESSAGE, outcomes } from "./helpers.js";

const { createPrivateKey, createPublicKey, createSecretKey, KeyObject, subtle } = crypto;
const ENCODINGS = ["pem", "der"].flatMap((format) =>
  ["pkcs1", "pkcs8", "sec1", "spki"].map((type) => `${format} ${type}`),
);

for (const [kind, pem] of Object.entries({ rsa: RSA, ec: EC, ed25519: ED25519 })) {
  for (const [half, create] of Object.entries({ private: createPrivateKey, public: createPublicKey })) {
    probe(`encodings-${kind}-${half}`, () =>
      forEach([...ENCODINGS, "jwk"], (encoding) => {
        const [format, type] = encoding.split(" ");
        const key = create(pem).export({ format, type });
        const read = create({ key, format, type: half === "public" && type !== "pkcs1" ? "spki" : type });
        return [format === "jwk" ? key : crypto.hash("sha1", key), read.equals(create(pem)), read.asymmetricKeyDetails];
      }),
    );
  }
}

probe("key-objects", () => {
  const same = (options) => createPrivateKey(options).equals(createPrivateKey(EC));
  const locked = { format: "der", type: "pkcs8", passphrase: "open" };
  return outcomes({
    secret: () => [createSecretKey("00ff", "hex").export(), createSecretKey("a").export({ format: "jwk" })],
    inspected: () => [createSecretKey("abc"), createPublicKey(EC)].map((key) => `${key} ${inspect(key)}`),
    unequal: () => [
      createSecretKey("a").equals(createSecretKey("b")),
      createPublicKey(EC).equals(createPrivateKey(EC)),
    ],
    savedOnWindows: () => same(`Comment\r\n${EC.replaceAll("\n", "\r\n")}`),
    byteOrderMark: () => same(`\ufeff${EC}`),
    locked: () => [LOCKED_PKCS8, LOCKED_SEC1].map((key) => same({ key, passphrase: "open" })),
    lockedHere: () => same({ ...locked, key: createPrivateKey(EC).export({ ...locked, cipher: "aes-256-cbc" }) }),
    noPassphrase: () => same(LOCKED_PKCS8),
    wrongPassphrase: () => same({ key: LOCKED_SEC1, passphrase: "shut" }),
    fromCertificate: () => createPublicKey(LEAF).equals(createPublicKey(createPrivateKey(RSA))),
    junk: () => createPublicKey("secret"),
    empty: () => createPrivateKey(""),
    nothing: () => createPrivateKey(),
    publicOfPublic: () => createPublicKey(createPublicKey(EC)),
    nested: () => createPrivateKey({ key: createPrivateKey(EC) }),
    shortJwk: () => createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256" } }),
    noType: () => createPublicKey(EC).export({ format: "pem" }),
    secretAsPem: () => createSecretKey("a").export({ format: "pem" }),
    constructed: () => new KeyObject(),
  });
});

probe("crypto-keys", () => {
  const aes = (extractable) => subtle.importKey("raw", counting(16), "AES-CBC", extractable, ["encrypt"]);
  const ecdsa = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  return outcomes({
    from: async () => KeyObject.from(await aes(true)).export({ format: "jwk" }),
    sealed: async () => KeyObject.from(await aes(false)).export(),
    compared: async () => KeyObject.from(await aes(false)).equals(KeyObject.from(await aes(true))),
    jwkMembers: async () => Object.keys(await subtle.exportKey("jwk", await aes(true))),
    unsealed: async () => KeyObject.from(await aes(false)).toCryptoKey("AES-CBC", true, ["encrypt"]),
    stillSealed: async () => KeyObject.from(await aes(false)).toCryptoKey("AES-GCM", false, ["decrypt"]),
    secret: () => createSecretKey("key").toCryptoKey({ name: "HMAC", hash: "SHA-1" }, false, ["sign"]),
    async signs() {
      const signature = await subtle.sign(ecdsa, createPrivateKey(EC).toCryptoKey(ecdsa, false, ["sign"]), MESSAGE);
      return crypto.verify("sha256", MESSAGE, { key: EC, dsaEncoding: "ieee-p1363" }, new Uint8Array(signature));
    },
    wrongUsage: () => createPublicKey(EC).toCryptoKey(ecdsa, true, ["sign"]),
    notOne: () => KeyObject.from({}),
  });
});

probe("generation", () => {
  const describe = ({ publicKey, privateKey }) => [
    publicKey.type,
    privateKey.asymmetricKeyType,
    publicKey.asymmetricKeyDetails,
  ];
  const pem = {
    publicKeyEncoding: { format: "pem", type: "spki" },
    privateKeyEncoding: { format: "pem", type: "sec1" },
  };
  return outcomes({
    rsa: () => describe(crypto.generateKeyPairSync("rsa", { modulusLength: 512, publicExponent: 3 })),
    curves: () => crypto.getCurves().map((namedCurve) => describe(crypto.generateKeyPairSync("ec", { namedCurve }))),
    later: async () => describe(await promisify(crypto.generateKeyPair)("x25519", {})),
    encoded: () =>
      Object.values(crypto.generateKeyPairSync("ec", { namedCurve: "P-384", ...pem })).map((key) => key.split("\n")[0]),
    secret: async () => (await promisify(crypto.generateKey)("hmac", { length: 71 })).symmetricKeySize,
    aesLength: () => crypto.generateKeySync("aes", { length: 100 }),
    unknown: () => crypto.generateKeyPairSync("dsa"),
    noCurve: () => crypto.generateKeyPairSync("ec", { namedCurve: "none" }),
    negative: () => crypto.generateKeyPairSync("rsa", { modulusLength: -1 }),
    small: () => crypto.generateKeyPairSync("rsa", { modulusLength: 100 }),
    large: () => crypto.generateKeyPairSync("rsa", { modulusLength: 16385 }),
  });
});

probe("signatures", () => {
  const sign = (key) => crypto.createSign("RSA-SHA256").update(MESSAGE).sign(key);
  const verify = (key, signature) => crypto.createVerify("sha256").update(MESSAGE).verify(key, signature);
  const pss = (saltLength) => ({ key: RSA, padding: crypto.constants.RSA_PKCS1_PSS_PADDING, saltLength });
  const fixed = { key: EC, dsaEncoding: "ieee-p1363" };
  return outcomes({
    rsa: () => [sign(RSA), crypto.sign("sha1", MESSAGE, RSA), verify(LEAF, sign(RSA)), verify(RSA, counting(128))],
    saltless: () => sign(pss(0)),
    salts: () =>
      [undefined, -1, -2, 20].map((used) => [undefined, -1, -2, 20].map((told) => verify(pss(told), sign(pss(used))))),
    oneShotPadding: () => crypto.sign("sha256", MESSAGE, pss(0)),
    ecdsa: () => [
      verify(EC, sign(EC)),
      verify(fixed, sign(fixed)),
      sign(fixed).length,
      verify(EC, sign(fixed)),
      verify(fixed, sign(EC)),
    ],
    ed25519: () => crypto.sign(null, MESSAGE, ED25519),
    later: async () =>
      promisify(crypto.verify)(null, MESSAGE, ED25519, await promisify(crypto.sign)(null, MESSAGE, ED25519)),
    written: () => crypto.createSign("sha256").end(MESSAGE).sign(RSA, "base64"),
    ed25519Hashed: () => crypto.sign("sha256", MESSAGE, ED25519),
    ed25519Streamed: () => sign(ED25519),
    noHash: () => crypto.sign(null, MESSAGE, RSA),
    unknownHash: () => crypto.createSign("sha0"),
    noKey: () => sign(),
    publicKey: () => sign(createPublicKey(RSA)),
    text: () => crypto.sign("sha256", "text", RSA),
    badEncoding: () => sign({ key: EC, dsaEncoding: "raw" }),
  });
});

probe("agreement", () => {
  const party = (curve, scalar) => {
    const ecdh = crypto.createECDH(curve);
    ecdh.setPrivateKey(scalar);
    return ecdh;
  };
  const modular = (key) => crypto.createDiffieHellman(crypto.getDiffieHellman("modp14").getPrime()).setPrivateKey(key);
  return outcomes({
    curves: () =>
      crypto.getCurves().map((curve) => {
        const [one, other] = [party(curve, counting(20)), party(curve, counting(9))];
        const point = other.getPublicKey("hex", "compressed");
        return [
          point,
          one.getPrivateKey(),
          one.computeSecret(point, "hex"),
          crypto.ECDH.convertKey(point, curve, "hex"),
        ];
      }),
    generated: () => crypto.createECDH("secp384r1").generateKeys().length,
    zero: () => party("prime256v1", counting(1)),
    offCurve: () => party("prime256v1", counting(9)).computeSecret(counting(65)),
    noKeys: () => crypto.createECDH("prime256v1").getPublicKey(),
    unknown: () => crypto.createECDH("none"),
    keyObjects: () => crypto.diffieHellman({ privateKey: createPrivateKey(EC), publicKey: createPublicKey(EC) }),
    mixed: () => crypto.diffieHellman({ privateKey: createPrivateKey(EC), publicKey: createPublicKey(RSA) }),
    modular: () => crypto.hash("sha1", modular(counting(30)).computeSecret(modular(counting(20)).generateKeys())),
    smallPeer: () => crypto.getDiffieHellman("modp14").computeSecret(counting(2)),
    flaws: () =>
      ["ff", "3b", "17", "0d"].map((prime) =>
        [2, 3, 5].map((generator) => crypto.createDiffieHellman(prime, "hex", generator).verifyError),
      ),
    weakGroup: () => crypto.getDiffieHellman("modp2"),
  });
});

probe("certificates", () => {
  const [authority, leaf] = [AUTHORITY, LEAF].map((pem) => new crypto.X509Certificate(pem));
  const fields = ["subject", "issuer", "subjectAltName", "infoAccess", "validTo", "keyUsage", "serialNumber", "ca"];
  return outcomes({
    fields: () => [authority, leaf].map((certificate) => fields.map((name) => certificate[name] ?? "none")),
    legacy: () => [authority, leaf].map((certificate) => certificate.toLegacyObject()),
    der: () => `${new crypto.X509Certificate(leaf.raw)}` === LEAF,
    hosts: () => [leaf.checkHost("a.example.org"), leaf.checkHost("a.example.org", { wildcards: false }) ?? "none"],
    addresses: () => [leaf.checkEmail("a@example.com"), leaf.checkIP("::1"), leaf.checkIP("::2") ?? "none"],
    chain: () => [
      leaf.checkIssued(authority),
      authority.checkIssued(leaf),
      leaf.verify(authority.publicKey),
      leaf.verify(leaf.publicKey),
    ],
    stranger: () => leaf.checkPrivateKey(createPrivateKey(EC)),
    badIp: () => leaf.checkIP("x"),
    junk: () => new crypto.X509Certificate("x"),
  });
});

probe("certificate-owner", () => new crypto.X509Certificate(LEAF).checkPrivateKey(createPrivateKey(RSA)));
