// The `stack` of errors, without the frames of js-api, which are native code in workerd.

interface CallSite {
  getFileName(): string | null | undefined;
  toString(): string;
}

type Formatter = (error: unknown, sites: CallSite[]) => unknown;

const describe = Error.prototype.toString;

export function formatStack(error: unknown, allSites: CallSite[]): unknown {
  const sites = allSites.filter((site) => !site.getFileName()?.startsWith("ext:"));
  const custom: unknown = Reflect.get(Error, "prepareStackTrace");
  if (typeof custom === "function") return (custom as Formatter)(error, sites);
  return sites.reduce((text, site) => `${text}\n    at ${site.toString()}`, describe.call(error));
}
