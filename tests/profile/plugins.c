/* Loads each plug-in that its arguments name, and then has each make a handshake. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **paths) {
    void *plugins[count];
    for (int each = 1; each < count; each++) {
        plugins[each] = dlopen(paths[each], RTLD_LAZY | SCOPE);
        if (!plugins[each]) return puts(dlerror()), 1;
    }
    for (int each = 1; each < count; each++) {
        void *(*new_context)(void) = dlsym(plugins[each], "new_context");
        void *(*new_connection)(void *) = dlsym(plugins[each], "new_connection");
        int (*shake_hands)(void *, void *) = dlsym(plugins[each], "shake_hands");
        void *context = new_context(), *client = new_connection(context), *server = new_connection(context);
        if (!client || !server) return puts("SSL_new failed"), 1;
        if (!shake_hands(client, server)) return 1;
    }
}
