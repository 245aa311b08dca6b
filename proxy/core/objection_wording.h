/* Why csimux would not send a detach or a delete. */
#ifndef CORE_OBJECTION_WORDING_H
#define CORE_OBJECTION_WORDING_H

#include "proxy/base/buffer.h"
#include "routing/router.h"

void objection_wording(struct buffer *out, const struct router_objection *objection);

#endif
