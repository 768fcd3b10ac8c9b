// The `stack` of errors, without the frames of js-api, which are native code in workerd.

interface CallSite {
  getFileName(): string | null | undefined;
  getFunction(): unknown;
  isEval(): boolean;
  toString(): string;
}

type Formatter = (error: unknown, sites: CallSite[]) => unknown;

const describe = Error.prototype.toString;

/** An op has no file and is not strict code, so its site would hand over the op and the object that holds them all. */
function isShown(site: CallSite): boolean {
  const file = site.getFileName();
  return file ? !file.startsWith("ext:") : site.isEval() || site.getFunction() === undefined;
}

export function formatStack(error: unknown, allSites: CallSite[]): unknown {
  const sites: CallSite[] = [];
  // No method of `allSites` is called, since Workers code can replace them.
  for (let i = 0; i < allSites.length; i++) if (isShown(allSites[i])) sites.push(allSites[i]);
  const custom: unknown = Reflect.get(Error, "prepareStackTrace");
  if (typeof custom === "function") return (custom as Formatter)(error, sites);
  return sites.reduce((text, site) => `${text}\n    at ${site.toString()}`, describe.call(error));
}
