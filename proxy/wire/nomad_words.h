/* Words in a gRPC error that Nomad acts on. */
#ifndef WIRE_NOMAD_WORDS_H
#define WIRE_NOMAD_WORDS_H

#include "proxy/base/buffer.h"

enum nomad_advice {
    NOMAD_NO_ADVICE,   /* and always from an exporter: only the front knows of other attempts */
    NOMAD_TRY_ANOTHER, /* the call never ran, and another front may do better */
    NOMAD_TRY_LATER,   /* it must wait, whichever front it goes through */
};

/* Ends an error with the words for this advice, and keeps it from holding those for another front.
 */
void nomad_words_add(struct buffer *text, enum nomad_advice advice);

#endif
