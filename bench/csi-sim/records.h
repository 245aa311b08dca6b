// What the simulator writes down: lines of words, each word percent-encoded, "-" for none.
#pragma once

#include "bench/csi-sim/cloud.h"

#include <stdio.h>

void print_attachments(struct cloud *cloud);
void print_calls(struct cloud *cloud);

// Several replicas may share a journal. Exits if it cannot be opened.
FILE *journal_open(const char *path);
void journal_write(FILE *journal, const char *replica, enum cloud_operation operation,
                   const char *node, enum grpc_status status, const struct cloud_volume *after);
