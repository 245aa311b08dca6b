/* JSON values as YAML that kubectl reads back the same. */
#ifndef PROXY_INJECT_YAML_WRITE_H
#define PROXY_INJECT_YAML_WRITE_H

#include "proxy/base/json.h"

/* One document, without a separator, in ASCII. */
void yaml_write(struct buffer *out, const json_t *value);

#endif
