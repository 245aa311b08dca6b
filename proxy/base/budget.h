/* The count of bytes held on behalf of calls, which --max-buffered bounds. */
#ifndef BASE_BUDGET_H
#define BASE_BUDGET_H

#include <stddef.h>

size_t budget_used(void);
/* Moves one holder's share, kept in `*charged`, to `size`. */
void budget_charge(size_t *charged, size_t size);

#endif
