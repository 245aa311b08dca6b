/* A file of the state directory that is replaced whole, off the loop, and again until that works.
 */
#ifndef STORE_SAVED_FILE_H
#define STORE_SAVED_FILE_H

#include "proxy/base/buffer.h"
#include "proxy/store/state/disk.h"

struct saved_file {
    const char *directory, *name; /* with no directory, nothing is saved */
    void (*encode)(struct buffer *out, const void *subject);
    const void *subject;

    struct disk_job job;
    struct buffer text;
    int error;
    bool is_behind;
    struct event *retry;
};

void saved_file_changed(struct saved_file *file);
void saved_file_close(struct saved_file *file); /* waits for what is being saved */

#endif
