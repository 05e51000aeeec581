// A getter for cas. It finds a package's version, and leaves the archive to the HTTP getter.

const ADDRESS = /^([^:]+):\/\/([^/?]+\/[^?]+)(?:\?version=([\w.-]+))?$/;
const KINDS = { 401: "unauthorized", 403: "unauthorized", 404: "not-found" };

export const plugin = {
  describe: () => ({
    name: "NAME",
    version: "0.1.0",
    schemes: ["NAME"],
    origins: [],
    services: [],
    credentials: [],
    methods: [],
    options: [],
  }),
};

export const getter = {
  // The request holds all that decides the answer. The HTTP getter names the tree.
  key: (source) => ({ remote: parse(source).url, request: source.url, tree: undefined }),
  probe: (source) => locate(parse(source)),
  fetch: (source, revision) => locate(parse(source), revision?.id),
};

function parse(source) {
  const [, scheme, place, wanted] = ADDRESS.exec(source.url) ?? [];
  if (!place) {
    const help = "write NAME://HOST/PATH, with an optional ?version=";
    throw { kind: "invalid-source", message: "this is not a package's address", help };
  }
  return { url: `${scheme === "http" ? "http" : "https"}://${place}`, wanted };
}

async function locate({ url, wanted }, locked) {
  const id = locked ?? wanted ?? (await latest(url));
  if (!/^[\w.-]+$/.test(id)) {
    throw { kind: "malformed", message: `\`${id.slice(0, 40)}\` is not a version` };
  }
  const revision = { id, stable: id === wanted, hint: new Uint8Array() };
  return { tag: "redirect", val: { to: `http::${url}-${id}.tar.gz//*`, revision } };
}

async function latest(url) {
  // The host shows its own account of a failed request in place of this one.
  const failed = () => Promise.reject({ kind: "unavailable", message: `cannot get ${url}.latest` });
  const response = await fetch(`${url}.latest`).catch(failed);
  if (!response.ok) {
    const kind = KINDS[response.status] ?? "unavailable";
    throw { kind, message: `HTTP ${response.status} from ${url}.latest` };
  }
  return (await response.text().catch(failed)).trim();
}
