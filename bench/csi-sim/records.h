// What the simulator writes down: lines of words, each word percent-encoded, "-" for none.
#pragma once

#include "bench/csi-sim/cloud.h"

#include <stdio.h>

void print_attachments(struct cloud *cloud);
void print_pending(struct cloud *cloud);
void print_calls(struct cloud *cloud);

// Several replicas may share a journal. Exits if it cannot be opened.
FILE *journal_open(const char *path);

// These two do nothing with a NULL journal.
void journal_write(FILE *journal, const struct cloud_report *report);

// Writes the volume's finished jobs that no replica has written yet, whichever submitted them.
void journal_catch_up(FILE *journal, struct cloud *cloud, const char *id);
