#include "proxy/core/fence_wording.h"

#include "proxy/base/text.h"
#include "proxy/core/wording.h"

enum {
    LONGEST_NAME = 100,
    LONGEST_ID_IN_COMMAND = 400 /* escaped twice, it must still fit in a call's trailers */
};

static void add_attempt(struct buffer *out, const struct router_fence_view *fence)
{
    buffer_format(out, "an earlier %s for ", wording_attachment(fence->kind));
    bytes subject = fence->kind == ROUTER_CREATE ? fence->name : fence->node;
    buffer_add_text(out, fence->kind == ROUTER_CREATE ? "its name "
                         : subject.size               ? "node "
                                                      : "every node");
    if (subject.size)
        text_add_word(out, subject, LONGEST_NAME);
    if (fence->whole_node && !fence->lacks_id) {
        buffer_add_text(out, ", of volume ");
        text_add_word(out, fence->volume, LONGEST_NAME);
        buffer_add_char(out, ',');
    }
    buffer_add_text(out, fence->let_go ? " may still be under way at the provider, from "
                                       : " may still be running on ");
    text_add_plain(out, bytes_of(fence->route->replica), ROUTER_NAME_SIZE);
    if (!fence->replica && !fence->let_go && fence->route->front_host[0]) {
        buffer_add_text(out, ", sent by a csimux on ");
        text_add_word(out, bytes_of(fence->route->front_host), ROUTER_HOST_SIZE);
    }
}

static void add_command(struct buffer *out, const struct options *options,
                        const struct router_fence_view *fence)
{
    bytes volume = fence->volume;
    buffer_add_text(out, "csimux unfence --listen ");
    text_add_shell(out, bytes_of(options->listen.items[0].name));
    buffer_add_text(out, bytes_begin(volume, "-") ? " -- " : " ");
    if (fence->lacks_id || !volume.size || volume.size > LONGEST_ID_IN_COMMAND ||
        memchr(volume.data, 0, volume.size))
        buffer_add_text(out, "VOLUME");
    else
        text_add_shell(out, volume);
}

static void add_way_out(struct buffer *out, const struct options *options,
                        const struct router_fence_view *fence)
{
    if (fence->expires != ROUTER_NEVER && !fence->is_for_loss) {
        buffer_add_text(out, "; the fence lifts when that ends, or in ");
        text_add_duration(out, fence->expires > loop_now() ? fence->expires - loop_now() : 0);
        return;
    }
    buffer_add_text(
        out, fence->is_for_loss ? ". Once no replica or front has been frozen or out of reach for "
             : fence->let_go ? "; that replica has fallen silent, and the fence waits for it. If "
                               "its process or machine has been gone for "
                             : "; the fence waits for proof that the replica has let go. If its "
                               "process or machine has been gone for ");
    text_add_duration(out, options->router.settle_time);
    if (fence->is_for_loss && fence->whole_node)
        buffer_add_text(out, ", and every replica has been restarted");
    buffer_add_text(out, ", it is safe to run: ");
    add_command(out, options, fence);
}

static void add_loss(struct buffer *out)
{
    buffer_add_text(out, "the ledger was lost, and may have had a detach that is still under way");
}

void fence_wording_cause(struct buffer *out, const struct router_fence_view *fence)
{
    if (fence->is_for_loss)
        add_loss(out);
    else
        add_attempt(out, fence);
}

void fence_wording_refusal(struct buffer *out, const struct options *options,
                           const struct router_fence_view *fence)
{
    buffer_format(out, "csimux: %s: ", wording_cause(ROUTER_FENCED));
    fence_wording_cause(out, fence);
    buffer_add_text(out, fence->is_for_loss ? "" : ", and would undo this call");
    add_way_out(out, options, fence);
    if (fence->expires == ROUTER_NEVER) /* more words follow, which must not join the command */
        buffer_add_text(out, " # until then, such calls wait");
}

void fence_wording_in_the_way(struct buffer *out, const struct options *options,
                              const struct router_fence_view *fence)
{
    if (fence->is_for_loss) {
        buffer_add_text(out, "every attach waits: ");
        add_loss(out);
    } else {
        buffer_add_text(out, "a call waits for volume ");
        text_add_word(out, fence->volume, LONGEST_NAME);
        buffer_add_text(out, ": ");
        add_attempt(out, fence);
    }
    add_way_out(out, options, fence);
}
