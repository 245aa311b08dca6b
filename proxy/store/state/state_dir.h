/* The directory that csimux keeps its files in. */
#ifndef STORE_STATE_DIR_H
#define STORE_STATE_DIR_H

#include "proxy/base/buffer.h"

/* Each creates it if need be, and returns 0, or the errno for why it cannot be used. The second
 * creates those above it too. */
int state_dir_prepare(const char *directory);
int state_dir_make(const char *directory);

/* Returns a descriptor that holds its lock; or -1, with errno. */
int state_dir_lock(const char *directory);
/* Whether the path still leads to the directory that has that lock, which may be -1. */
bool state_dir_is_at(const char *directory, int lock);

/* These fail with errno. What `is_synced` outlasts a power cut. */
bool state_dir_write(int fd, bytes text, bool is_synced);
/* Replaces a file in one step, and returns it open for appending; or -1. */
int state_dir_replace(const char *directory, const char *name, bytes text, bool is_synced);

#endif
