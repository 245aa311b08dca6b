#include "bench/csi-sim/plugin.h"

#include "bench/common/program.h"
#include "bench/csi-sim/records.h"

#include <stdarg.h>
#include <string.h>

static struct method *const services[] = {controller_methods, identity_methods, node_methods};

struct cloud_volume plugin_look_at(struct plugin *plugin, const char *id)
{
    struct cloud_volume volume = cloud_find_volume(plugin->cloud, id);
    journal_catch_up(plugin->journal, plugin->cloud, id);
    return volume;
}

void plugin_start(struct plugin *plugin)
{
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        for (struct method *method = services[i]; method->path; method++) {
            char name[CLOUD_MAX_NAME_BYTES];
            snprintf(name, sizeof name, "%s %s", plugin->replica, strrchr(method->path, '/') + 1);
            method->calls = cloud_counter(plugin->cloud, name);
        }
    }
}

const struct method *plugin_find_method(const struct plugin *plugin, const uint8_t *path,
                                        size_t length)
{
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        if (services[i] == node_methods && !plugin->node_id)
            continue;
        for (const struct method *method = services[i]; method->path; method++)
            if (header_is(path, length, method->path))
                return method;
    }
    return NULL;
}

void answer_ok(struct answer *answer, const ProtobufCMessage *response)
{
    answer->status = GRPC_OK;
    answer->body = grpc_body_pack(response);
}

void answer_error(struct answer *answer, enum grpc_status status, const char *format, ...)
{
    char text[sizeof answer->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    answer->status = status;
    size_t used = 0;
    for (const char *at = text; *at && used + sizeof "%00" <= sizeof answer->message; at++) {
        unsigned char byte = (unsigned char)*at;
        bool plain = byte >= ' ' && byte <= '~' && byte != '%';
        used += (size_t)sprintf(answer->message + used, plain ? "%c" : "%%%02X", byte);
    }
}

bool require_id(struct answer *answer, const char *field, const char *id)
{
    if (*id && strlen(id) <= CLOUD_MAX_NAME_BYTES)
        return true;
    answer_error(answer, GRPC_INVALID_ARGUMENT, "%s must hold 1 to %d bytes", field,
                 CLOUD_MAX_NAME_BYTES);
    return false;
}
