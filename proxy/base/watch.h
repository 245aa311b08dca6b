/* Notices when files change. It polls, because that works alike for writes in place, renames,
 * symlink swaps, bind mounts and network file systems. */
#ifndef PROXY_BASE_WATCH_H
#define PROXY_BASE_WATCH_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_WATCHED_FILES = 3
};

struct watch;

/* Returns whether the files were good. If not it is called again every few seconds, with `retry`
 * set: a certificate can become valid with no change to its file. */
typedef bool watch_reload(void *context, bool retry);

/* Borrows the paths. Make the watch before first reading the files, so that no change is missed. */
struct watch *watch_new(const char *const *paths, size_t count, watch_reload *reload,
                        void *context);
/* Both take NULL. */
void watch_reload_now(struct watch *watch);
void watch_free(struct watch *watch);

#endif
