/* Where csimux keeps its files when no --state-dir is given. */
#ifndef CORE_DEFAULT_FOLDER_H
#define CORE_DEFAULT_FOLDER_H

#include "proxy/config/options.h"

/* Appends its path. A later release must find the same one, so what goes into it may not change. */
void default_folder(struct buffer *out, const struct options *options);

#endif
