"""A getter for the source distributions on PyPI, which fills the sink itself.

    pypi:///requests                          the latest release on pypi.org
    pypi://index.example.com/tool?version=1.2 a release on another index with PyPI's JSON API
"""

# Only what is imported at the top is in the component; a later import fails.
import gzip
import hashlib
import json
import re
import tarfile
import zlib
from dataclasses import dataclass
from urllib.parse import quote, unquote, urljoin, urlsplit

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.plugin import Manifest
from wit_world.imports import report, sink
from wit_world.imports.cas_getter_types import Answer_Revision, Error, ErrorKind, Keys, Revision

import web

DOWNLOAD = "/state/download"
PIECE = 256 << 10


class Plugin(exports.Plugin):
    def describe(self):
        return Manifest(
            name="pypi",
            version="0.1.0",
            schemes=["pypi"],
            origins=["https://pypi.org", "https://files.pythonhosted.org"],
            services=[],
            credentials=["netrc"],
            methods=[],
            options=[],
        )


class Getter(exports.Getter):
    def key(self, source, revision):
        project = Project.parse(source.url)
        return Keys(
            remote=project.url,
            request=f"{project.url} {project.version or ''}",
            # An index never lets a release's file be replaced.
            tree=revision and f"{project.url} {revision.id}",
        )

    def probe(self, source, last):
        project = Project.parse(source.url)
        return project.answer(project.release(project.version))

    def fetch(self, source, revision):
        project = Project.parse(source.url)
        release = project.release(revision.id if revision else project.version)
        with open(DOWNLOAD, "w+b") as archive:
            try:
                download(release, archive)
                unpack(archive)
            except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as cause:
                raise failure(ErrorKind.MALFORMED, f"the archive cannot be read: {cause}")
            finally:
                archive.truncate(0)
        return project.answer(release)


@dataclass
class Release:
    version: str
    url: str
    sha256: str


@dataclass
class Project:
    url: str
    version: str | None

    @classmethod
    def parse(cls, address):
        parts = urlsplit(address)
        # Not parse_qs, which would turn the `+` of a local version into a space.
        query = re.fullmatch(r"(?:version=([^&]+))?", parts.query)
        if not query or not re.fullmatch(r"/[A-Za-z0-9][A-Za-z0-9._-]*", parts.path):
            raise failure(
                ErrorKind.INVALID_SOURCE,
                "this is not the address of a Python project",
                "write pypi:///NAME or pypi://HOST/NAME, with an optional ?version=",
            )
        name = re.sub(r"[-_.]+", "-", parts.path[1:]).lower()
        url = f"https://{parts.netloc or 'pypi.org'}/pypi/{name}"
        return cls(url, query[1] and unquote(query[1]))

    def release(self, version):
        """The release with this version, or else the latest."""
        url = f"{self.url}/{quote(version, safe='')}/json" if version else f"{self.url}/json"
        try:
            found = json.loads(b"".join(web.get(url)))
            version = found["info"]["version"]
            for file in found["urls"]:
                if file["packagetype"] == "sdist" and file["filename"].endswith(".tar.gz"):
                    return Release(version, urljoin(url, file["url"]), file["digests"]["sha256"])
        except (ValueError, KeyError, TypeError):
            raise failure(ErrorKind.MALFORMED, f"{url} does not describe a release")
        raise failure(
            ErrorKind.NOT_FOUND,
            f"version {version} has no source distribution",
            "choose another with ?version=",
        )

    def answer(self, release):
        return Answer_Revision(Revision(release.version, stable=bool(self.version), hint=b""))


def download(release, archive):
    digest = hashlib.sha256()
    for piece in web.get(release.url):
        digest.update(piece)
        archive.write(piece)
        report.progress("downloading", archive.tell(), None)
    if digest.hexdigest() != release.sha256:
        raise failure(
            ErrorKind.INTEGRITY,
            f"{release.url} does not have the SHA-256 that the index gives",
            "tell whoever runs the index",
        )
    archive.seek(0)


def unpack(archive):
    """Adds what lies beneath the archive's one directory. The host judges the paths."""
    with gzip.open(archive) as plain, tarfile.TarFile(fileobj=plain, encoding="utf-8") as tar:
        for member in tar:
            _, _, path = member.name.removeprefix("./").partition("/")
            if path:
                sink.add([sink.Entry(raw(path), content(tar, member))])


def content(tar, member):
    if member.isdir():
        return sink.Content_Directory()
    if member.issym():
        return sink.Content_Symlink(raw(member.linkname))
    if not (member.isfile() or member.islnk()):
        raise failure(ErrorKind.REFUSED, f"{member.name!r} is a device or a pipe")
    writer, file = sink.BlobWriter(), tar.extractfile(member)
    while piece := file.read(PIECE):
        writer.write(piece)
    digest = sink.BlobWriter.finish(writer)
    return sink.Content_Executable(digest) if member.mode & 0o100 else sink.Content_File(digest)


def raw(name):
    return name.encode(errors="surrogateescape")


def failure(kind, message, help=None):
    return Err(Error(kind, message, help))
