// The CSI requests that csi-load sends.
#pragma once

#include "bench/common/grpc.h"
#include "bench/load/options.h"

struct request {
    const char *path;
    struct grpc_body body;
};

struct request request_probe(void);
struct request request_list(void);
struct request request_get(char *volume);
struct request request_create(char *name, const struct strings *secrets);
struct request request_attach(char *volume, char *node, const struct strings *secrets);
struct request request_detach(char *volume, char *node, const struct strings *secrets);
