/* Asks the operator before a command that can do harm. */
#ifndef CLI_CONSENT_H
#define CLI_CONSENT_H

#include "proxy/config/options.h"

/* Returns false, with `error`, if there is neither --yes nor a terminal to ask on. */
bool consent_can_be_had(const struct options *options, const char *command, struct buffer *error);
/* True at once with --yes. */
bool consent_given(const struct options *options, const char *question, ...) PRINTF_LIKE(2);
/* A volume, and its node after `preposition`, as harmless text. */
void consent_add_subject(struct buffer *out, bytes volume, bytes node, const char *preposition);

#endif
