#include "proxy/core/remedy.h"

#include "proxy/base/text.h"
#include "proxy/store/orchestrator/place.h"

#include <errno.h>
#include <stdlib.h>

static void add_word(struct buffer *out, const char *before, bytes word)
{
    buffer_add_text(out, before);
    text_add_shell(out, word);
}

/* Returns whether it enters that place. No pod knows its containers' names, so this is inject's. */
static bool add_program(struct buffer *out, const char *own_place)
{
    struct place place = place_parse(own_place);
    const char *task = getenv("NOMAD_TASK_NAME"), *namespace = getenv("NOMAD_NAMESPACE");
    if (place.kind == ORCHESTRATOR_KUBERNETES) {
        add_word(out, "kubectl exec -it -n ", place.namespace);
        add_word(out, " ", place.name);
        add_word(out, " -c csimux -- ", bytes_of(program_invocation_name));
    } else if (place.kind == ORCHESTRATOR_NOMAD && task && namespace) {
        add_word(out, "nomad alloc exec -namespace ", bytes_of(namespace));
        add_word(out, " -task ", bytes_of(task));
        add_word(out, " ", place.id);
        add_word(out, " ", bytes_of(program_invocation_name));
    } else {
        buffer_add_text(out, "csimux");
        return false;
    }
    return true;
}

/* Whether a command that is run beside this process finds its socket with no flag. */
static bool is_in_environment(const char *listen)
{
    const char *value = getenv("CSIMUX_LISTEN");
    value = value ? value : getenv("CSI_ENDPOINT");
    return value && strcmp(value, listen) == 0;
}

static bool holds_nul(bytes text)
{
    return text.size && memchr(text.data, 0, text.size);
}

bool remedy_add_own(struct buffer *out, struct remedy remedy, const char *verb, bytes node)
{
    const struct options *options = remedy.options;
    if (holds_nul(remedy.volume) || holds_nul(node))
        return false;
    bool detaches = bytes_begin(bytes_of(verb), "detach");
    struct buffer flags = {0};
    buffer_add_text(&flags, detaches && !node.size ? " --all-nodes" : "");
    bool enters = add_program(out, remedy.place);
    if (options->listen.count && !(enters && is_in_environment(options->listen.items[0].name)))
        add_word(&flags, " --listen ", bytes_of(options->listen.items[0].name));
    if (detaches && options->secrets_file)
        add_word(&flags, " --secrets-file ", bytes_of(options->secrets_file));
    bool looks_like_flag = bytes_begin(remedy.volume, "-") || bytes_begin(node, "-");
    buffer_format(out, looks_like_flag ? " %s%s --" : " %s%.0s", verb, buffer_text(&flags));
    add_word(out, " ", remedy.volume);
    if (node.size)
        add_word(out, " ", node);
    buffer_add_text(out, looks_like_flag ? "" : buffer_text(&flags));
    buffer_free(&flags);
    return true;
}

void remedy_add_release(struct buffer *out, struct remedy remedy, const struct verdict *verdict)
{
    const struct cluster_claim *claim = verdict->blocker;
    struct buffer detach = {0};
    if (claim->release_command.size && verdict->takes_detach)
        remedy_add_own(&detach, remedy, verdict->takes_force ? "detach --force" : "detach",
                       verdict->holder);
    if (detach.size && claim->detach_step == CLUSTER_DETACH_FIRST)
        buffer_format(out, "%s && ", buffer_text(&detach));
    buffer_add(out, claim->release_command.data, claim->release_command.size);
    if (detach.size && claim->detach_step == CLUSTER_DETACH_AFTER)
        buffer_format(out, " && %s", buffer_text(&detach));
    buffer_free(&detach);
}
