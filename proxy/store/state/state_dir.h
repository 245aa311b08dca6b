/* The directory that --state-dir names. */
#ifndef STORE_STATE_DIR_H
#define STORE_STATE_DIR_H

#include "proxy/base/buffer.h"

/* Creates it if need be. Returns NULL, or why it cannot be used. */
const char *state_dir_prepare(const char *directory);
/* Replaces a file in one step, and returns it open for appending; or -1, with errno. There is no
 * fsync, which every call would have to wait for. */
int state_dir_replace(const char *directory, const char *name, bytes text);

#endif
