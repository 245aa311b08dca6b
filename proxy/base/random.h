/* Numbers that tell one thing from every other. */
#ifndef PROXY_BASE_RANDOM_H
#define PROXY_BASE_RANDOM_H

#include <stdint.h>

uint64_t random_id(void); /* never 0 */

#endif
