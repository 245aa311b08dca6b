#include "proxy/store/state/leads_file.h"

#include "proxy/base/log.h"
#include "proxy/wire/exact_json.h"
#include "routing/router.h"

#include <unistd.h>

#define FORMAT "csimux-attachments"
enum {
    VERSION = 1,
    MAX_FILE_SIZE = ROUTER_MAX_REMEMBERED * (6 * ROUTER_MAX_REMEMBERED_ID + 16) + 1024,
};

static const char *restore(const json_t *json, struct router *router)
{
    const json_t *list = json_object_get(json, "attached");
    if (!bytes_are(json_text_at(json, "format"), FORMAT))
        return "it is damaged";
    if (json_integer_at(json, "version") != VERSION)
        return "its format is from a later release";
    struct buffer volume = {0}, node = {0};
    for (size_t i = 0; i < json_array_size(list); i++, volume.size = node.size = 0) {
        const json_t *pair = json_array_get(list, i);
        if (exact_to_bytes(json_array_get(pair, 0), &volume) &&
            exact_to_bytes(json_array_get(pair, 1), &node) && volume.size && node.size)
            router_restore_lead(
                router, &(struct audit_attachment){buffer_bytes(&volume), buffer_bytes(&node)});
    }
    buffer_free(&volume);
    buffer_free(&node);
    return NULL;
}

const char *leads_file_decode(bytes text, struct router *router)
{
    json_t *json = json_read(text);
    const char *problem = restore(json, router);
    json_decref(json);
    return problem;
}

void leads_file_load(const char *directory, struct router *router)
{
    struct buffer path = {0}, text = {0};
    buffer_format(&path, "%s/" LEADS_FILE, directory);
    if (access(buffer_text(&path), F_OK) == 0) {
        const char *problem = buffer_read_file(&text, buffer_text(&path), MAX_FILE_SIZE);
        problem = problem ? problem : leads_file_decode(buffer_bytes(&text), router);
        if (problem)
            log_line(LOG_WARN, "state file ignored", LOG_TEXT("file", buffer_text(&path)),
                     LOG_TEXT("reason", problem));
    }
    buffer_free(&path);
    buffer_free(&text);
}

static void add_lead(void *list, bytes volume, bytes node)
{
    json_array_append_new(list,
                          json_pack("[oo]", exact_from_bytes(volume), exact_from_bytes(node)));
}

void leads_file_encode(struct buffer *out, const struct router *router)
{
    json_t *list = json_array();
    router_each_lead(router, add_lead, list);
    json_write(out,
               json_pack("{ss si so}", "format", FORMAT, "version", VERSION, "attached", list));
}
