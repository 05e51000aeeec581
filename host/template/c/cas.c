// Ties cas.h to the WIT. The structs here are its types as the component model lays them out.

#include "cas.h"

#include <stdint.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(from, name) __attribute__((import_module(from), import_name(name)))
#define HTTP(name) IMPORT("wasi:http/types@0.2.1", name)

typedef uint32_t handle;
typedef struct { const void *data; size_t length; } list;
typedef struct { bool is_some; list value; } maybe_text;
typedef struct { uint8_t kind; list message; maybe_text help; } error;
typedef struct { list id; bool stable; list hint; } revision;
typedef struct { list to; bool has_revision; revision revision; } redirect;
typedef struct { uint8_t tag; union { revision revision; redirect redirect; }; } answer;
typedef struct { list remote, request; maybe_text tree; } keys;
typedef struct { bool failed; union { keys keys; answer answer; list bytes; error error; }; } result;
typedef struct { bool failed; handle value; } handle_result;
typedef struct { bool failed; _Alignas(8) handle value; char rest[28]; } http_result;
typedef struct { bool is_ready; struct { bool was_taken; http_result result; } value; } polled;
typedef struct { bool failed; union { list bytes; bool is_closed; }; } piece;
typedef struct { list path; uint8_t tag; list digest; char rest[28]; } entry;

IMPORT("cas:getter/sink@0.1.0", "put") void sink_put(const char *, size_t, result *);
IMPORT("cas:getter/sink@0.1.0", "add") void sink_add(const entry *, size_t, result *);
HTTP("[constructor]fields") handle new_fields(void);
HTTP("[constructor]outgoing-request") handle new_request(handle);
HTTP("[method]outgoing-request.set-scheme") int set_scheme(handle, int, int, const char *, size_t);
HTTP("[method]outgoing-request.set-authority") int set_authority(handle, int, const char *, size_t);
HTTP("[method]outgoing-request.set-path-with-query") int set_path(handle, int, const char *, size_t);
HTTP("[method]future-incoming-response.subscribe") handle subscribe(handle);
HTTP("[method]future-incoming-response.get") void poll_response(handle, polled *);
HTTP("[method]incoming-response.status") int status_of(handle);
HTTP("[method]incoming-response.consume") void body_of(handle, handle_result *);
HTTP("[method]incoming-body.stream") void stream_of(handle, handle_result *);
HTTP("[resource-drop]future-incoming-response") void drop_pending(handle);
HTTP("[resource-drop]incoming-response") void drop_response(handle);
HTTP("[resource-drop]incoming-body") void drop_body(handle);
IMPORT("wasi:http/outgoing-handler@0.2.1", "handle") void send_request(handle, int, handle, http_result *);
IMPORT("wasi:io/poll@0.2.1", "[method]pollable.block") void block(handle);
IMPORT("wasi:io/poll@0.2.1", "[resource-drop]pollable") void drop_pollable(handle);
IMPORT("wasi:io/streams@0.2.1", "[method]input-stream.blocking-read") void read_piece(handle, uint64_t, piece *);
IMPORT("wasi:io/streams@0.2.1", "[resource-drop]input-stream") void drop_stream(handle);

EXPORT("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t align, size_t size) {
    (void)old_size, (void)align;
    void *memory = realloc(old, size + 1);
    if (!memory) abort();
    return memory;
}

static list text(const char *string) { return (list){string, string ? strlen(string) : 0}; }
static maybe_text maybe(const char *string) { return (maybe_text){string != NULL, text(string)}; }

// With a `label`, each item is a pair of it and the string.
static list texts(const char **strings, const char *label) {
    size_t count = 0;
    while (strings && strings[count]) count++;
    list *items = cabi_realloc(NULL, 0, 4, 2 * count * sizeof(list)), *next = items;
    for (size_t at = 0; at < count; at++) {
        if (label) *next++ = text(label);
        *next++ = text(strings[at]);
    }
    return (list){items, count};
}

EXPORT("cas:getter/plugin@0.1.0#describe") list *describe(void) {
    static list fields[8];
    fields[0] = text(getter_manifest.name);
    fields[1] = text(getter_manifest.version);
    fields[2] = texts(getter_manifest.schemes, NULL);
    fields[3] = texts(getter_manifest.origins, NULL);
    fields[5] = texts(getter_manifest.credentials, NULL);
    fields[7] = texts(getter_manifest.public_parameters, "public-parameter");
    return fields;
}

static result *returned(cas_error failure, result success) {
    static result kept;
    error lowered = {failure.kind, text(failure.message), maybe(failure.help)};
    kept = failure.message ? (result){true, .error = lowered} : success;
    return &kept;
}

static result *answered(cas_error failure, const cas_answer *given) {
    revision got = {text(given->revision), given->stable, {0}};
    answer lowered = {.tag = given->revision ? 0 : 2, .revision = got};
    if (given->redirect) lowered = (answer){1, .redirect = {text(given->redirect), given->revision != NULL, got}};
    return returned(failure, (result){.answer = lowered});
}

#define UNUSED __attribute__((unused))
#define PARAMETERS const char *url, size_t url_length, UNUSED void *settings, UNUSED size_t count, \
    int has_id, const char *id, size_t id_length, UNUSED int stable, UNUSED void *hint, UNUSED size_t size
#define ARGUMENTS strndup(url, url_length), has_id ? strndup(id, id_length) : NULL

EXPORT("cas:getter/getter@0.1.0#key") result *key(PARAMETERS) {
    cas_keys names = {0};
    cas_error failure = getter_key(ARGUMENTS, &names);
    return returned(failure, (result){.keys = {text(names.remote), text(names.request), maybe(names.tree)}});
}

EXPORT("cas:getter/getter@0.1.0#probe") result *probe(PARAMETERS) {
    cas_answer given = {0};
    return answered(getter_probe(ARGUMENTS, &given), &given);
}

EXPORT("cas:getter/getter@0.1.0#fetch") result *fetch(PARAMETERS) {
    cas_answer given = {0};
    return answered(getter_fetch(ARGUMENTS, &given), &given);
}

cas_error cas_add_file(const char *path, const char *content, size_t length) {
    result outcome;
    sink_put(content, length, &outcome);
    if (!outcome.failed) sink_add(&(entry){.path = text(path), .digest = outcome.bytes}, 1, &outcome);
    if (!outcome.failed) return CAS_OK;
    list message = outcome.error.message;
    return (cas_error){outcome.error.kind, strndup(message.data, message.length), NULL};
}

static bool read_body(handle response, char **bytes, size_t *length) {
    handle_result body, stream;
    piece next;
    body_of(response, &body);
    stream_of(body.value, &stream);
    *bytes = cabi_realloc(NULL, 0, 1, *length = 0);
    for (read_piece(stream.value, 1 << 18, &next); !next.failed; read_piece(stream.value, 1 << 18, &next)) {
        *bytes = cabi_realloc(*bytes, *length, 1, *length + next.bytes.length);
        memcpy(*bytes + *length, next.bytes.data, next.bytes.length);
        *length += next.bytes.length;
        free((void *)next.bytes.data);
    }
    (*bytes)[*length] = 0;
    drop_stream(stream.value);
    drop_body(body.value);
    return next.is_closed;
}

cas_error cas_get(const char *url, char **body, size_t *length) {
    // The host shows its own account of a failed request in place of this one.
    cas_error unavailable = {CAS_UNAVAILABLE, cas_format("cannot get %s", url), NULL};
    bool is_secure = !strncmp(url, "https://", 8);
    const char *host = url + (is_secure ? 8 : 7);
    const char *path = is_secure || !strncmp(url, "http://", 7) ? strchr(host, '/') : NULL;
    handle request = new_request(new_fields());
    if (!path || set_scheme(request, true, is_secure, NULL, 0) ||
        set_authority(request, true, host, path - host) || set_path(request, true, path, strlen(path))) {
        return (cas_error){CAS_INVALID_SOURCE, cas_format("%s is not an HTTP URL with a path", url), NULL};
    }
    http_result pending;
    send_request(request, false, 0, &pending);
    if (pending.failed) return unavailable;
    polled reply;
    handle ready = subscribe(pending.value);
    block(ready);
    drop_pollable(ready);
    poll_response(pending.value, &reply);
    drop_pending(pending.value);
    if (reply.value.result.failed) return unavailable;

    handle response = reply.value.result.value;
    int status = status_of(response);
    bool is_whole = status == 200 && read_body(response, body, length);
    drop_response(response);
    if (status == 200) return is_whole ? CAS_OK : unavailable;
    cas_error_kind kind = status == 404 ? CAS_NOT_FOUND : CAS_UNAVAILABLE;
    if (status == 401 || status == 403) kind = CAS_UNAUTHORIZED;
    return (cas_error){kind, cas_format("HTTP %d from %s", status, url), NULL};
}
