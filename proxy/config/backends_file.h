/* The file of replicas: one endpoint a line, with # comments. */
#ifndef PROXY_CONFIG_BACKENDS_FILE_H
#define PROXY_CONFIG_BACKENDS_FILE_H

#include "proxy/config/options.h"

/* On failure `list` is left empty, and `error` names the file and the line. */
bool backends_file_parse(struct endpoint_list *list, bytes text, const struct options *options,
                         struct buffer *error);
bool backends_file_read(struct endpoint_list *list, const struct options *options,
                        struct buffer *error);

#endif
