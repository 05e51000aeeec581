// A getter for cas. It finds a package's version, and leaves the archive to the HTTP getter.

#include <string.h>

#include "cas.h"

#define VERSION_LETTERS "0123456789._-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const cas_manifest getter_manifest = {
    .name = "NAME",
    .version = "0.1.0",
    .schemes = (const char *[]){"NAME", NULL},
};

static char *package_url(const char *url) {
    const char *rest = strchr(url, ':'), *scheme = strncmp(url, "http:", 5) ? "https" : "http";
    return cas_format("%s%.*s", scheme, (int)strcspn(rest, "?"), rest);
}

cas_error getter_key(const char *url, const char *revision, cas_keys *keys) {
    (void)revision;
    const char *query = strchr(url, '?');
    if (query && strncmp(query, "?version=", 9)) {
        const char *help = "write NAME://HOST/PATH, with an optional ?version=";
        return (cas_error){CAS_INVALID_SOURCE, "this is not a package's address", help};
    }
    // The request holds all that decides the answer. The HTTP getter names the tree.
    *keys = (cas_keys){.remote = package_url(url), .request = url};
    return CAS_OK;
}

cas_error getter_probe(const char *url, const char *last, cas_answer *answer) {
    (void)last;
    return getter_fetch(url, NULL, answer);
}

cas_error getter_fetch(const char *url, const char *revision, cas_answer *answer) {
    const char *package = package_url(url), *query = strchr(url, '?');
    const char *version = revision ? revision : query ? query + 9 : NULL;
    if (!version) {
        char *body;
        size_t length;
        cas_error error = cas_get(cas_format("%s.latest", package), &body, &length);
        if (error.message) return error;
        version = strndup(body, strcspn(body, "\r\n"));
    }
    if (!*version || version[strspn(version, VERSION_LETTERS)]) {
        return (cas_error){CAS_MALFORMED, cas_format("`%.40s` is not a version", version), NULL};
    }
    *answer = (cas_answer){version, cas_format("http::%s-%s.tar.gz//*", package, version), query != NULL};
    return CAS_OK;
}
