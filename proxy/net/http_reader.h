/* Reads one HTTP/1.1 answer from bytes as they come. It does no I/O. */
#ifndef PROXY_NET_HTTP_READER_H
#define PROXY_NET_HTTP_READER_H

#include "proxy/base/buffer.h"

#include <http_parser.h>

/* http-parser bounds the headers, at 80 KiB. */
enum {
    HTTP_MAX_BODY = 4 << 20
};

struct http_answer {
    int status;
    router_time retry_after;  /* 0 unless that header gives seconds */
    int64_t date;             /* in seconds since 1970; 0 unless that header gives it */
    struct buffer next_token; /* X-Nomad-NextToken */
    struct buffer body;
};

void http_answer_free(struct http_answer *answer);
/* Whether the server is too busy, and says when to come back. */
bool http_answer_asks_to_wait(const struct http_answer *answer);

struct http_reader {
    http_parser parser;
    struct buffer header_name, header_value;
    bool in_value;

    struct http_answer answer;
    bool begun, complete;
    bool reusable;       /* once complete: the connection may carry another request */
    const char *problem; /* set instead of `complete` */
};

/* `reader` is all zeroes, or has been started before. */
void http_reader_start(struct http_reader *reader);
void http_reader_free(struct http_reader *reader);
/* No bytes means that the connection has ended. */
void http_reader_feed(struct http_reader *reader, bytes input);

#endif
