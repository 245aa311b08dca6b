/* What a plugin says of itself, kept so that it can be served through an outage. */
#ifndef PROXY_WIRE_IDENTITY_H
#define PROXY_WIRE_IDENTITY_H

#include "proxy/wire/message.h"

enum {
    MAX_IDENTITY_ANSWER = 64 * 1024
};

struct identity {
    struct reply *answers[IDENTITY_METHODS]; /* NULL where not known */
    struct buffer name, version;
};

/* Keeps an OK or an UNIMPLEMENTED, without its metadata. Returns false for any other answer. */
bool identity_learn(struct identity *identity, size_t method, const struct reply *reply);
/* Copies answers: over those of `to` if `replace`, else only into its gaps. An identity of
 * another name is replaced whole. Returns whether `to` changed. */
bool identity_merge(struct identity *to, const struct identity *from, bool replace);
void identity_clear(struct identity *identity);

#endif
