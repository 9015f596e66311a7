/* A blocking server that forks for each client. It has callbacks of its own, and says when they run. */
#include <arpa/inet.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <unistd.h>

static int choose_certificate(SSL *ssl, void *micros) { return usleep(*(int *)micros) == 0; }

static void log_key(const SSL *ssl, const char *line) { dprintf(1, "own key %.23s\n", line); }

static void inform(const SSL *ssl, int where, int value) {
    if (where & SSL_CB_HANDSHAKE_DONE) dprintf(1, "own info\n");
}

static int staple(SSL *ssl, void *argument) { return SSL_TLSEXT_ERR_NOACK; }

int main(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (SSL_CTX_get_keylog_callback(context)) return 1;
    SSL_CTX_set_keylog_callback(context, log_key);
    if (SSL_CTX_get_keylog_callback(context) != log_key) return 1;
    SSL_CTX_set_info_callback(context, inform);
    if (SSL_CTX_get_info_callback(context) != inform) return 1;
    int (*stapler)(SSL *, void *);
    SSL_CTX_set_tlsext_status_cb(context, staple);
    if (!SSL_CTX_get_tlsext_status_cb(context, &stapler) || stapler != staple) return 1;
    SSL_CTX_set_tlsext_status_cb(context, NULL);
    if (!SSL_CTX_get_tlsext_status_cb(context, &stapler) || stapler) return 1;
    int micros = 20000;
    SSL_CTX_set_cert_cb(context, choose_certificate, &micros);
    SSL_CTX_use_certificate_chain_file(context, "mldsa65.pem");
    SSL_CTX_use_PrivateKey_file(context, "mldsa65.pem", SSL_FILETYPE_PEM);

    errno = 0;
    if (accept(-1, NULL, NULL) != -1 || errno != EBADF) return 1;
    struct sockaddr_in address = {AF_INET, htons(8443), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 16)) return 1;
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (fork() == 0) {
            SSL *ssl = SSL_new(context);
            SSL_set_fd(ssl, client);
            _exit(SSL_accept(ssl) != 1);
        }
        close(client);
    }
}
