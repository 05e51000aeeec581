// The getter interface in C. Every string ends with a zero byte, and none needs freeing.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum {
    CAS_INVALID_SOURCE, CAS_NOT_FOUND, CAS_UNAUTHORIZED, CAS_UNAVAILABLE, CAS_MALFORMED,
    CAS_REFUSED, CAS_INTEGRITY, CAS_DAMAGED_STATE, CAS_OTHER,
} cas_error_kind;

// With no message, there is no error.
typedef struct { cas_error_kind kind; const char *message, *help; } cas_error;
#define CAS_OK ((cas_error){0})

// Each list ends with NULL, or is NULL.
typedef struct {
    const char *name, *version;
    const char **schemes, **origins, **credentials, **public_parameters;
} cas_manifest;

// `tree` may be NULL.
typedef struct { const char *remote, *request, *tree; } cas_keys;

// A revision, a redirect, both, or neither if only a fetch can tell.
typedef struct { const char *revision, *redirect; bool stable; } cas_answer;

// The getter defines these. A revision may be NULL.
extern const cas_manifest getter_manifest;
cas_error getter_key(const char *url, const char *revision, cas_keys *keys);
cas_error getter_probe(const char *url, const char *last, cas_answer *answer);
cas_error getter_fetch(const char *url, const char *revision, cas_answer *answer);

// Gets a whole body, with a zero byte after it. Any status but 200 is an error.
cas_error cas_get(const char *url, char **body, size_t *length);

// Puts a file in the tree. Only `getter_fetch` may.
cas_error cas_add_file(const char *path, const char *content, size_t length);

__attribute__((format(printf, 1, 2))) static inline char *cas_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    return text;
}
