import { attempts, probe } from "../../lib/probe.js";

const bytes = (...values) => new Uint8Array(values);

probe("text-decoder", () => {
  const streaming = new TextDecoder();
  return attempts({
    bom: () => [false, true].map((ignoreBOM) => new TextDecoder("utf8", { ignoreBOM }).decode(bytes(0xef, 0xbb, 0xbf, 65)).length),
    stream: () => [streaming.decode(bytes(0xe2, 0x82), { stream: true }), streaming.decode(bytes(0xac, 0xe2), { stream: true }), streaming.decode()],
    views: () => [new DataView(bytes(65, 66).buffer, 1), new Uint16Array([0x4241]), bytes(67).buffer].map((view) => streaming.decode(view)),
    labels: () => ["latin1", " UTF-16 ", "gbk"].map((label) => new TextDecoder(label).encoding),
    windows1252: () => new TextDecoder("ascii").decode(bytes(0x80, 0xe9)),
    badLabel: () => new TextDecoder("x"),
    notBytes: () => streaming.decode("a"),
  });
});

probe("text-encoder", () => attempts({
  values: () => [undefined, null, "\ud800é"].map((value) => new TextEncoder().encode(value)),
  into: () => [0, 2, 4, 9].map((size) => new TextEncoder().encodeInto("aé😀", new Uint8Array(size))),
  intoAnArray: () => new TextEncoder().encodeInto("a", []),
}));

probe("base64", () => attempts({
  roundTrip: () => [btoa("\xff\0a"), atob(" /wBh\n"), atob("YQ"), btoa(null), btoa("")],
  badData: () => atob("*"),
  wideText: () => btoa("€"),
  missing: () => atob(),
}));

probe("blobs", () => {
  const blob = new Blob(["é", bytes(65).buffer, new Blob(["b"]), 1], { type: "Text/Plain" });
  return attempts({
    text: async () => [blob.size, blob.type, await blob.text()],
    slices: () => Promise.all([blob.slice(2), blob.slice(-2, -1), blob.slice(3, 1)].map((part) => part.text())),
    readsAreCopies: async () => [(await blob.bytes()).fill(0).length, await blob.text()],
    oddType: () => new Blob([], { type: "é" }).type,
    notAnArray: () => new Blob("a"),
    file: () => { const file = new File(["a"], "n", { lastModified: 5 }); return [file.name, file.lastModified, file instanceof Blob]; },
    unnamedFile: () => new File([]),
  });
});

const describeForm = (form) => Promise.all([...form].map(async ([name, value]) => [name, typeof value === "string" ? value : [value.name, value.type, await value.text()]]));

probe("form-data-encoding", async () => {
  const form = new FormData();
  form.append('a"\n\\b', "line\nbreak");
  form.append("blob", new Blob(["x"]));
  form.append("renamed", new File(["y"], "old", { type: "a/b" }), "new");
  form.append("n", 1);
  form.append("n", 2);
  form.set("n", 3);
  const response = new Response(form);
  const boundary = response.headers.get("content-type").split("=")[1];
  return [await describeForm(form), (await response.text()).replaceAll(boundary, "B")];
});

probe("form-data-parsing", () => {
  const parse = (body, type = "multipart/form-data; boundary=B") => async () => describeForm(await new Response(body, { headers: { "content-type": type } }).formData());
  const part = (disposition) => parse(`--B\r\nContent-Disposition: ${disposition}\r\n\r\nv\r\n--B--`);
  return attempts({
    lineFeeds: parse('preamble\n--B\ncontent-disposition: form-data; name="a"; filename="f"\nContent-Type: A/b\n\n1\n\n--B--'),
    escapes: part('form-data; name="a\\"b"'),
    unquoted: part("form-data; name=a"),
    emptyName: part('form-data; name=""'),
    emptyFilename: part('form-data; name="a"; filename=""'),
    extendedFilename: part(`form-data; name="a"; filename="f"; filename*=UTF-8''g`),
    attachment: part('attachment; name="a"'),
    truncated: parse('--B\r\nContent-Disposition: form-data; name="a"\r\n\r\nv'),
    empty: parse(""),
    noParts: parse("--B--"),
    noBoundary: parse("x", "multipart/form-data"),
    urlEncoded: parse("a=1+2&b&c=%C3%A9", "application/x-www-form-urlencoded"),
    latin1: parse("a=1", "application/x-www-form-urlencoded; charset=latin1"),
    otherType: parse("a", "text/plain"),
  });
});
