/* The words for a driver's traits, as --driver-traits takes them and status shows them. */
#ifndef PROXY_CONFIG_TRAITS_H
#define PROXY_CONFIG_TRAITS_H

#include "proxy/base/json.h"

/* Takes words with commas between them, or "none". Returns NULL, or what is wrong. */
const char *traits_parse(struct router_traits *traits, const char *list);
json_t *traits_json(const struct router_traits *traits);

#endif
