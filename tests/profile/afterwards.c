/* A client and a server in one thread. They make one handshake, and then do what argv[1] names. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) if (!(condition)) { fprintf(stderr, "line %d failed\n", __LINE__); exit(1); }

static SSL *client, *server;
static char byte;

static int trust(int is_verified, X509_STORE_CTX *store) { return 1; }

static void give_buffers(SSL *ssl) {
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    ssl == server ? SSL_set_accept_state(ssl) : SSL_set_connect_state(ssl);
}

static int carry(SSL *from, SSL *to, int most) {
    char bytes[16384];
    int length = BIO_read(SSL_get_wbio(from), bytes, most);
    return length > 0 && BIO_write(SSL_get_rbio(to), bytes, length);
}

/* In small pieces, so that calls return in the middle of a message. */
static void exchange(void) {
    do {
        SSL_read(client, &byte, 1);
        SSL_read(server, &byte, 1);
    } while (carry(client, server, 300) | carry(server, client, 300));
}

static void close_uncleanly(SSL *ssl) {
    BIO_set_mem_eof_return(SSL_get_rbio(ssl), 0);
    for (int tries = 0; tries < 2; tries++) CHECK(SSL_read(ssl, &byte, 1) <= 0);
    ERR_clear_error();
}

int main(int count, char **words) {
#define ASKED(name) (strcmp(words[1], name) == 0)
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_use_certificate_chain_file(context, "rsa.pem");
    SSL_CTX_use_PrivateKey_file(context, "rsa.pem", SSL_FILETYPE_PEM);
    SSL_CTX_set_post_handshake_auth(context, 1);
    SSL_CTX_set_session_id_context(context, (unsigned char *)"a", 1);
    SSL_CTX_set_max_send_fragment(context, 512);
    if (ASKED("renegotiation")) SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    client = SSL_new(context), server = SSL_new(context);
    give_buffers(client), give_buffers(server);
    SSL_set_verify(server, SSL_VERIFY_PEER | SSL_VERIFY_POST_HANDSHAKE, trust);

    if (ASKED("refusal")) {
        /* The client does not trust the certificate, and the program frees nothing. */
        SSL_set_verify(client, SSL_VERIFY_PEER, NULL);
        exchange();
        return 0;
    } else if (ASKED("close-behind-finished")) {
        /* One call of the server's completes the handshake and meets the end of the stream. */
        SSL_connect(client), carry(client, server, 16384);
        SSL_accept(server), carry(server, client, 16384);
        CHECK(SSL_connect(client) == 1 && carry(client, server, 16384));
        close_uncleanly(server);
    } else {
        exchange();
        CHECK(SSL_is_init_finished(client) && SSL_is_init_finished(server));
    }

    if (ASKED("key-update")) CHECK(SSL_key_update(client, SSL_KEY_UPDATE_REQUESTED));
    if (ASKED("ticket")) CHECK(SSL_new_session_ticket(server));
    if (ASKED("authentication")) CHECK(SSL_verify_client_post_handshake(server));
    if (ASKED("renegotiation")) CHECK(SSL_renegotiate(server));
    if (ASKED("unclean-close")) close_uncleanly(client), close_uncleanly(server);
    if (ASKED("reuse")) {
        CHECK(SSL_clear(client) && SSL_clear(server));
        give_buffers(client), give_buffers(server);
    }
    exchange();
    int is_open = SSL_write(client, "a", 1) + SSL_write(server, "b", 1) == 2;
    CHECK(is_open || strstr(words[1], "close"));
    exchange();
    if (ASKED("authentication")) CHECK(SSL_get0_peer_certificate(server));
    SSL_free(client), SSL_free(server);
}
