/* Another tool's preloaded library, which stands in for one of OpenSSL's functions. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void *SSL_new(void *context) {
    void *(*next)(void *) = dlsym(RTLD_NEXT, "SSL_new");
    puts("traced SSL_new");
    return next(context);
}
