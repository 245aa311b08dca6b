/* Words in a gRPC error that Nomad acts on. */
#ifndef WIRE_NOMAD_WORDS_H
#define WIRE_NOMAD_WORDS_H

#include "proxy/base/buffer.h"

/* Ends an error with the words on which Nomad tries again, if and only if `never_ran`. An exporter
 * never says them, since only the front knows of the call's other attempts. */
void nomad_words_say_whether_it_ran(struct buffer *text, bool never_ran);

#endif
