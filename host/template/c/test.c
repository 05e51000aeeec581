#include <assert.h>
#include <string.h>

#include "cas.h"

// Stands in for the network.
cas_error cas_get(const char *url, char **body, size_t *length) {
    assert(!strcmp(url, "https://example.com/tool.latest"));
    *length = strlen(*body = strdup("1.2\n"));
    return CAS_OK;
}

static void redirects(const char *revision, const char *to) {
    cas_answer answer = {0};
    cas_error error = getter_fetch("NAME://example.com/tool", revision, &answer);
    assert(!error.message && !strcmp(answer.redirect, to));
}

int main(void) {
    redirects(NULL, "http::https://example.com/tool-1.2.tar.gz//*");
    redirects("1.0", "http::https://example.com/tool-1.0.tar.gz//*");
    puts("ok");
}
