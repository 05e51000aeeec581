"""A getter for cas. It finds a package's version, and leaves the archive to the HTTP getter."""

import re

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.plugin import Manifest
from wit_world.imports.cas_getter_types import (
    Answer_Redirect,
    Error,
    ErrorKind,
    Keys,
    Redirect,
    Revision,
)

import web

VERSION = r"[A-Za-z0-9._-]+"


class Plugin(exports.Plugin):
    def describe(self):
        return Manifest(
            name="NAME",
            version="0.1.0",
            schemes=["NAME"],
            origins=[],
            services=[],
            credentials=[],
            methods=[],
            options=[],
        )


class Getter(exports.Getter):
    def key(self, source, revision):
        url, _ = parse(source)
        # The request holds all that decides the answer. The HTTP getter names the tree.
        return Keys(remote=url, request=source.url, tree=None)

    def probe(self, source, last):
        return self.fetch(source, None)

    def fetch(self, source, revision):
        url, wanted = parse(source)
        version = revision.id if revision else wanted or latest(url)
        if not re.fullmatch(VERSION, version):
            raise Err(Error(ErrorKind.MALFORMED, f"{version[:40]!r} is not a version", None))
        revision = Revision(version, stable=version == wanted, hint=b"")
        return Answer_Redirect(Redirect(f"http::{url}-{version}.tar.gz//*", revision))


def parse(source):
    """The package's URL, and the version that the address asks for."""
    found = re.fullmatch(rf"([^:]+)://([^/?]+/[^?]+)(?:\?version=({VERSION}))?", source.url)
    if not found:
        advice = "write NAME://HOST/PATH, with an optional ?version="
        raise Err(Error(ErrorKind.INVALID_SOURCE, "this is not a package's address", advice))
    return f"{'http' if found[1] == 'http' else 'https'}://{found[2]}", found[3]


def latest(url):
    return b"".join(web.get(f"{url}.latest")).decode(errors="replace").strip()
