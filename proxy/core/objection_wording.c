#include "proxy/core/objection_wording.h"

#include "proxy/base/text.h"

enum {
    LONGEST_NAME = 100
};

static void add_claim(struct buffer *out, const struct router_objection *objection)
{
    text_add_word(out, objection->holder, LONGEST_NAME);
    buffer_add_text(out, " on node ");
    text_add_word(out, objection->node, LONGEST_NAME);
}

static void add_twins(struct buffer *out, const struct router_objection *objection)
{
    buffer_add_text(out, ": the disk is registered more than once, as ");
    text_add_word(out, objection->name, LONGEST_NAME);
    buffer_add_text(out, " and ");
    text_add_word(out, objection->twin_name, LONGEST_NAME);
}

void objection_wording(struct buffer *out, const struct router_objection *objection)
{
    switch (objection->is) {
    case ROUTER_CONSENT_IS_ANOTHERS:
        buffer_add_text(out, ": csimux has restarted since the volume was checked");
        break;
    case ROUTER_ATTACHED_SINCE_CONSENT:
        buffer_add_text(out, ": the volume has been attached since it was checked");
        break;
    case ROUTER_CLAIMED_SINCE_CONSENT:
        buffer_add_text(out, ": its claims have changed since they were checked, and now include ");
        add_claim(out, objection);
        break;
    case ROUTER_CLAIMS_UNREAD:
        buffer_add_text(out, ": its claims cannot be read: ");
        text_add_plain(out, bytes_of(objection->problem), ROUTER_REASON_SIZE);
        break;
    case ROUTER_TWIN_IS_IN_USE:
        add_twins(out, objection);
        buffer_add_text(out, ", and is still in use by ");
        add_claim(out, objection);
        break;
    case ROUTER_TWIN_IS_REGISTERED:
        add_twins(out, objection);
        buffer_add_text(out, "; to delete it, first deregister all but one");
    }
}
