/* The bearer token for an orchestrator's API: fixed, or in a file that is read when it changes. */
#ifndef PROXY_STORE_TOKEN_H
#define PROXY_STORE_TOKEN_H

#include "proxy/base/buffer.h"

enum {
    TOKEN_MAX_SIZE = 16 * 1024
};

/* All zeroes is no token. */
struct token {
    char *text;
    const char *path;
    struct watch *watch;
};

/* Both return NULL, or what is wrong, which never quotes the token. The earlier one then stays. */
const char *token_set(struct token *token, bytes text);
const char *token_follow_file(struct token *token, const char *path); /* borrows the path */
/* For when a server has refused it, as the file may have changed only just now. */
void token_refresh(struct token *token);
void token_free(struct token *token);

#endif
