#include "proxy/wire/nomad_words.h"

#define NEVER_RAN "CSI client error (retryable)"

void nomad_words_add(struct buffer *text, enum nomad_advice advice)
{
    /* A node id or a replica's message must not be able to say this for us. */
    uint8_t *forged;
    while (text->size && (forged = memmem(text->data, text->size, NEVER_RAN, strlen(NEVER_RAN))))
        forged[strlen("CSI")] = '_';
    if (advice == NOMAD_TRY_LATER)
        buffer_add_text(text, ". Try again later (FailedPrecondition)");
    if (advice == NOMAD_TRY_ANOTHER)
        buffer_add_text(text, ". The call never ran: " NEVER_RAN);
}
