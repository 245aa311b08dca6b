/* What callers and operators are told of a fence. */
#ifndef CORE_FENCE_WORDING_H
#define CORE_FENCE_WORDING_H

#include "proxy/config/options.h"

/* Why a call is held back, and what ends that. */
void fence_wording_refusal(struct buffer *out, const struct options *options,
                           const struct router_fence_view *fence);
/* The same for one that is in the way, in a sentence that names its volume. */
void fence_wording_in_the_way(struct buffer *out, const struct options *options,
                              const struct router_fence_view *fence);
/* What may still be under way. */
void fence_wording_cause(struct buffer *out, const struct router_fence_view *fence);

#endif
