#include "bench/csi-sim/changes.h"

#include "bench/common/program.h"
#include "bench/csi-sim/node_lists.h"
#include "bench/csi-sim/records.h"

#include <string.h>

static bool is_attach(const struct change *change)
{
    return change->operation == CLOUD_ATTACH || change->operation == CLOUD_TAKE;
}

static bool require_ids(const struct driver *driver, const struct change *change,
                        struct answer *answer)
{
    bool needs_node = is_attach(change) ||
                      (change->operation == CLOUD_DETACH && driver->no_node == NO_NODE_IS_REFUSED);
    return require_id(answer, change->operation == CLOUD_CREATE ? "name" : "volume_id",
                      change->id) &&
           ((!*change->node && !needs_node) || require_id(answer, "node_id", change->node));
}

static struct cloud_report order_for(const struct plugin *plugin, const struct change *change)
{
    bool is_blind = change->operation == CLOUD_DETACH && plugin->driver->blindness != NAMES_NODE;
    return (struct cloud_report){.replica = plugin->replica,
                                 .operation = change->operation,
                                 .id = change->id,
                                 .node = is_blind ? "" : change->node};
}

// Whether the driver says OK without a word to its provider.
static bool seems_done(struct plugin *plugin, const struct change *change)
{
    const struct driver *driver = plugin->driver;
    bool detaches = change->operation == CLOUD_DETACH;
    if (!*change->node)
        return detaches && driver->no_node == NO_NODE_DOES_NOTHING;
    if (detaches && driver->blindness != NAMES_NODE) {
        struct cloud_volume volume = plugin_look_at(plugin, change->id);
        return volume.node ? !cloud_is_on(&volume, change->node)
                           : driver->blindness == BLIND_IF_HELD_THERE;
    }
    if (!plugin->delay_ns || driver->shortcut == NO_SHORTCUT)
        return false;
    if (driver->shortcut == READS_NODE_LIST) {
        struct cloud_report order = order_for(plugin, change);
        return node_list_shows(plugin->cloud, &order);
    }
    struct cloud_volume volume = plugin_look_at(plugin, change->id);
    return cloud_is_on(&volume, change->node) != detaches;
}

static bool hangs(const struct plugin *plugin, const struct change *change, int64_t timeout_ns)
{
    int64_t needed_ns = plugin->driver->forces_after_seconds * NS_PER_SECOND;
    return plugin->dead_nodes && change->operation == CLOUD_DETACH &&
           strncmp(change->node, plugin->dead_nodes, strlen(plugin->dead_nodes)) == 0 &&
           !(needed_ns && timeout_ns > needed_ns);
}

static void submit(struct plugin *plugin, struct change *change, struct answer *answer)
{
    const struct driver *driver = plugin->driver;
    struct cloud_report order = order_for(plugin, change);
    order.time_ns = now_ns() + plugin->delay_ns;
    if (driver->ordered)
        order.time_ns = cloud_next_turn(plugin->cloud, change->id, order.time_ns);
    change->due_ns = order.time_ns;

    if (plugin->rate && !cloud_admit(plugin->cloud, plugin->rate))
        answer_error(answer, driver->everyday, "the cloud says: too many requests");
    else if (driver->busy_node && *change->node &&
             !cloud_occupy(plugin->cloud, change->node, order.time_ns))
        answer_error(answer, driver->busy_node, "the node is busy with another change");
    else if (!(change->job = cloud_submit(plugin->cloud, &order, plugin->journal)))
        answer_error(answer, GRPC_RESOURCE_EXHAUSTED, "the cloud is full");
    else if (driver->shortcut == READS_NODE_LIST && *change->node)
        node_list_write(plugin->cloud, &order, plugin->journal);
}

enum change_state change_begin(struct plugin *plugin, struct change *change, int64_t timeout_ns,
                               struct answer *answer)
{
    if (!require_ids(plugin->driver, change, answer) || seems_done(plugin, change))
        return CHANGE_ANSWERED;
    if (!plugin->delay_ns)
        return CHANGE_ACCEPTED;
    if (hangs(plugin, change, timeout_ns))
        return CHANGE_HANGS;
    submit(plugin, change, answer);
    return change->job ? CHANGE_ACCEPTED : CHANGE_ANSWERED;
}

static void refuse_held(const struct driver *driver, const char *holder, struct answer *answer)
{
    if (driver->after_holder)
        answer_error(answer, driver->refusal, "%s%s%s", driver->before_holder, holder,
                     driver->after_holder);
    else
        answer_error(answer, driver->refusal, "%s", driver->before_holder);
}

void change_finish(struct plugin *plugin, const struct change *change, struct answer *answer)
{
    struct cloud_report report = order_for(plugin, change);
    if (change->job)
        report = cloud_collect(plugin->cloud, change->job);
    else
        cloud_apply(plugin->cloud, &report);
    journal_catch_up(plugin->journal, plugin->cloud, change->id);
    if (!change->job)
        journal_write(plugin->journal, &report);

    if (report.status == GRPC_OK)
        return;
    if (plugin->driver->shortcut == READS_NODE_LIST)
        node_list_forget(change->node);
    if (report.status == GRPC_FAILED_PRECONDITION)
        refuse_held(change->operation == CLOUD_ATTACH ? plugin->driver : &unknown_driver,
                    report.after.node, answer);
    else if (report.status == GRPC_NOT_FOUND)
        answer_error(answer, report.status, "the volume was deleted");
    else
        answer_error(answer, report.status, "the cloud is full");
}
