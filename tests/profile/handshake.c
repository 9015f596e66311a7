/* A plug-in that makes one handshake with itself, through whichever OpenSSL it was linked to. */
#include <openssl/ssl.h>

/* Optimized, this is a jump, so the return address that SSL_new sees is the caller's. */
SSL *new_connection(SSL_CTX *context) { return SSL_new(context); }

SSL_CTX *new_context(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_use_certificate_chain_file(context, "rsa.pem");
    SSL_CTX_use_PrivateKey_file(context, "rsa.pem", SSL_FILETYPE_PEM);
    return context;
}

int shake_hands(SSL *client, SSL *server) {
    BIO *near, *far;
    BIO_new_bio_pair(&near, 0, &far, 0);
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    int done = 0;
    for (int flight = 0; flight < 3; flight++) done = (SSL_connect(client) == 1) + (SSL_accept(server) == 1);
    printf("%s in OpenSSL %s\n", done == 2 ? "complete" : "failed", OpenSSL_version(OPENSSL_VERSION_STRING));
    return done == 2;
}
