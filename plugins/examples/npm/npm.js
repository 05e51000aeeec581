// A getter for npm packages. It finds a version's tarball, and leaves downloading, verifying and
// unpacking it to the built-in `http` getter.
//
//     npm:///left-pad                                    the `latest` tag on registry.npmjs.org
//     npm://npm.example.com/@scope/name?version=1.2.3    a version or tag on another registry

const PUBLIC_REGISTRY = "registry.npmjs.org";
const ADDRESS = /^npm:\/\/([^/?]*)\/((?:@[\w.~-]+\/)?\w[\w.~-]*)(?:\?version=([\w.+-]+))?$/;
const STATUS_KINDS = { 401: "unauthorized", 403: "unauthorized", 404: "not-found" };

export const plugin = {
  describe: () => ({
    name: "npm",
    version: "0.1.0",
    schemes: ["npm"],
    origins: [`https://${PUBLIC_REGISTRY}`],
    services: [],
    credentials: ["netrc"],
    methods: [],
    options: [],
  }),
};

export const getter = {
  key(source) {
    const { url, wanted } = parse(source);
    // The tree is filed under the source that this one redirects to.
    return { remote: url, request: `${url} ${wanted}`, tree: undefined };
  },
  probe: (source) => locate(parse(source)),
  fetch: (source, revision) => locate(parse(source), revision?.id),
};

function parse(source) {
  const [, host, name, wanted = "latest"] = ADDRESS.exec(source.url) ?? [];
  if (!name) {
    throw failure(
      "invalid-source",
      "this is not the address of an npm package",
      "write npm:///NAME or npm://HOST/NAME, with an optional ?version=",
    );
  }
  return { url: `https://${host || PUBLIC_REGISTRY}/${name.replace("/", "%2f")}`, wanted };
}

// Redirects to the tarball of `locked`, or else of the version or tag that the address names.
async function locate({ url, wanted }, locked) {
  const { versions, "dist-tags": tags } = await metadata(url);
  const version = locked ?? tags?.[wanted] ?? wanted;
  const dist = versions?.[version]?.dist;
  if (!dist) {
    throw failure("not-found", `there is no version or tag \`${version}\``, "ranges are not read");
  }
  const tarball = new URL(dist.tarball, url);
  const query = [tarball.search.slice(1), "archive=tgz", `checksum=${checksum(dist)}`];
  return {
    tag: "redirect",
    val: {
      // The archive's one directory is `package` by custom only.
      to: `http::${tarball.origin}${tarball.pathname}//*?${query.filter(Boolean).join("&")}`,
      revision: { id: version, stable: version === wanted, hint: new Uint8Array() },
    },
  };
}

async function metadata(url) {
  const headers = { accept: "application/vnd.npm.install-v1+json, application/json;q=0.8" };
  const response = await fetch(url, { headers }).catch(() => {
    // The host shows its own account of the failed request in place of this one.
    throw failure("unavailable", `cannot get ${url}`);
  });
  if (!response.ok) {
    const kind = STATUS_KINDS[response.status] ?? "unavailable";
    throw failure(kind, `HTTP ${response.status} from ${url}`, "check the package's name");
  }
  return response.json().catch(() => {
    throw failure("malformed", `${url} does not describe a package`);
  });
}

// Packages from before 2017 have only a SHA-1.
function checksum({ integrity, shasum }) {
  const [, base64] = /sha512-(\S+)/.exec(integrity) ?? [];
  if (!base64) return `sha1:${encodeURIComponent(shasum)}`;
  const hex = (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0");
  return `sha512:${Array.from(atob(base64), hex).join("")}`;
}

// What is thrown becomes the `error` of the call's result.
function failure(kind, message, help) {
  return { kind, message, help };
}
