// Opens connections, in plain text or with mutual TLS. Dialling blocks, for seconds at most.
#pragma once

#include "bench/common/wire.h"
#include "bench/load/options.h"

// NULL unless the endpoint is tls://. Exits if the files are unusable.
SSL_CTX *dial_tls_context(const struct options *options);

// Sets the wire's fd and tls and returns NULL, or returns why it could not.
const char *dial(const struct endpoint *endpoint, SSL_CTX *context, struct wire *wire);
