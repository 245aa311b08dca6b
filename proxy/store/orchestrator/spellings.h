/* Two ids may be one disk if they differ only in letter case, or in what GCE's driver fills in. */
#ifndef PROXY_STORE_SPELLINGS_H
#define PROXY_STORE_SPELLINGS_H

#include "proxy/store/orchestrator/survey.h"

/* In a GCE disk's id, for a project or zone that the driver is left to fill in. */
#define GCE_UNSPECIFIED "UNSPECIFIED"

/* The part of an id that every spelling ends in, in some letter case. */
bytes spellings_ending(bytes id);
bool spellings_end_alike(bytes one, bytes other);

/* How the wanted ids end, in order. All zeroes to begin. */
struct wanted_endings {
    bytes *endings;
    size_t count;
};

/* False only if the volume with that id has no bearing on any that is wanted. */
bool spellings_may_matter(struct survey *survey, struct wanted_endings *wanted, bytes id);

/* Adds a claim that could be for any node, so that the volume is neither judged nor repaired. */
void spellings_guard(struct draft *draft, struct draft_volume *volume, const char *why);
/* Once the draft has every volume that may matter. */
void spellings_guard_lookalikes(struct draft *draft);

#endif
