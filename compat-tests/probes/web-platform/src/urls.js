import { attempts, probe } from "../../lib/probe.js";

const PARTS = ["href", "origin", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

probe("url-parts", () => [
  "https://u:p%40@EXAMPLE.com:443/a/./b/../c?x=1#f",
  "http://[::1]:8080?q#",
  "http://0x7f.1/^|[]`{}?^|`'#^`|",
  "ws://a:0/a@b:c?d/e#f?g",
  "mailto:a@b.c?subject=x",
  "file:///C:/a",
  "blob:https://a.example/id",
  "custom://Host:1/a b",
  "custom:/.//path",
  "custom://",
  "data:text/plain,a^b c",
  " \thttp:\\\\a\\b\n ",
].map((text) => PARTS.map((part) => new URL(text)[part])));

probe("url-setters", () => [
  ["protocol", "https"], ["protocol", "custom"], ["username", "a:b"], ["password", "@"], ["host", "b:81"], ["host", "b c"],
  ["hostname", "[::2]"], ["port", "80"], ["port", "9x"], ["port", "x"], ["port", ""], ["pathname", "a b?^"], ["search", "?a b#"],
  ["search", ""], ["hash", "x y"], ["hash", ""],
].map(([part, value]) => Object.assign(new URL("http://a:8/p?q#h"), { [part]: value }).href));

probe("url-arguments", () => attempts({
  missing: () => new URL(),
  base: () => new URL("../x", new URL("http://a/b/c/d")).href,
  badBase: () => new URL("http://a", "nope"),
  href: () => Object.assign(new URL("http://a"), { href: "nope" }),
  statics: () => [URL.canParse("x"), URL.canParse("x", "http://a"), URL.parse("x"), JSON.stringify(URL.parse("http://a"))],
}));

probe("search-params-follow-their-url", () => {
  const url = new URL("http://a/?b=1&a=%7e#h");
  const { searchParams } = url;
  const steps = [() => searchParams.sort(), () => searchParams.append("c d", "é!"), () => (url.search = "z=1"), () => searchParams.delete("z"), () => (url.href = "http://b/??y")];
  return steps.map((step) => [step(), url.href, [...searchParams]].slice(1));
});

probe("search-params-inputs", () => attempts({
  odd: () => [...new URLSearchParams("?&a&=b&c==d&e+f=%zz%41%ff&%EF%BB%BFg")],
  record: () => `${new URLSearchParams({ a: 1, b: undefined, "\ud800": "*-._~'()" })}`,
  map: () => `${new URLSearchParams(new Map([["a", 1]]))}`,
  null: () => `${new URLSearchParams(null)}`,
  shortPair: () => new URLSearchParams([["a"]]),
  notAPair: () => new URLSearchParams([1]),
  noName: () => new URLSearchParams().get(),
}));

probe("search-params-edits", () => {
  const params = new URLSearchParams("a=1&b=2&a=3&b=4");
  params.set("a", "5");
  params.delete("b", "2");
  return [`${params}`, params.size, params.has("b", "2"), params.getAll("b"), `${params.keys()}`];
});

probe("url-patterns", () => attempts({
  groups: () => new URLPattern("https://*.example.com/:id(\\d+)/:rest*").exec("https://a.example.com/7/x/y?q=1"),
  base: () => new URLPattern("/a/:b?", "http://h").exec("/a", "http://h").pathname,
  ignoreCase: () => new URLPattern({ pathname: "/A" }, { ignoreCase: true }).test("http://h/a"),
  parts: () => { const { protocol, pathname, hasRegExpGroups } = new URLPattern({ pathname: "/(a|b)" }); return [protocol, pathname, hasRegExpGroups]; },
  badInput: () => new URLPattern().test("nope"),
  badPattern: () => new URLPattern("("),
}));
