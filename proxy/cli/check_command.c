#include "proxy/cli/check_command.h"

#include "proxy/base/text.h"
#include "proxy/cli/output.h"
#include "proxy/cli/status_client.h"
#include "proxy/core/wording.h"

enum {
    LONGEST_SUMMARY = 16 * 1024
};

static void add_count(struct buffer *out, int64_t count, const char *noun)
{
    if (count > 0)
        buffer_format(out, "; %lld %s%s", (long long)count, noun, count == 1 ? "" : "s");
}

static void add_ledger_trouble(struct buffer *out, const json_t *status, const char *key,
                               const char *words)
{
    bytes trouble = json_text_at(json_object_get(status, "ledger"), key);
    bytes said = json_text_at(status, "health_detail");
    if (!trouble.data || (said.size && memmem(said.data, said.size, words, strlen(words))))
        return;
    buffer_format(out, "; %s", words);
    text_add_plain(out, trouble, LONGEST_SUMMARY);
}

/* What may keep a volume stuck, though calls are being served. */
static void add_troubles(struct buffer *out, const json_t *status)
{
    add_count(out, json_integer_at(status, "fences_in_doubt"), "fence");
    add_count(out, json_integer_at(status, "suspects_total"), "suspect attachment");
    add_count(out, json_integer_at(json_object_get(status, "audit"), "findings_total"),
              "audit finding");
    add_count(out, (int64_t)json_array_size(json_object_get(status, "orphans")), "orphaned disk");
    const json_t *replicas = json_object_get(status, "replicas");
    for (size_t i = 0; i < json_array_size(replicas); i++) {
        const json_t *replica = json_array_get(replicas, i);
        bytes reason = json_text_at(json_object_get(replica, "demoted"), "reason");
        if (!reason.data || json_is_true(json_object_get(replica, "removed")))
            continue;
        buffer_add_text(out, "; ");
        text_add_plain(out, json_text_at(replica, "endpoint"), ENDPOINT_NAME_SIZE);
        buffer_add_text(out, " is demoted: ");
        text_add_plain(out, reason, ROUTER_REASON_SIZE);
    }
    add_ledger_trouble(out, status, "problem", "the ledger cannot be used: ");
    add_ledger_trouble(out, status, "unshared", "the ledger is not shared with other fronts: ");
}

static enum health judge(struct buffer *line, const json_t *status, bool strict)
{
    enum health health = HEALTH_HEALTHY;
    while (health < HEALTH_DOWN &&
           !bytes_are(json_text_at(status, "health"), wording_health_word(health)))
        health++;
    struct buffer troubles = {0};
    if (strict)
        add_troubles(&troubles, status);
    if (troubles.size && health == HEALTH_HEALTHY) {
        health = HEALTH_DEGRADED;
        buffer_format(line, "%s: ", wording_health_word(health));
        text_add_plain(line, json_text_at(status, "health_detail"), LONGEST_SUMMARY);
    } else {
        text_add_plain(line, json_text_at(status, "summary"), LONGEST_SUMMARY);
    }
    buffer_add(line, troubles.data, troubles.size);
    buffer_free(&troubles);
    return health;
}

int check_command(struct options *options, struct buffer *error)
{
    struct buffer line = {0}, problem = {0};
    json_t *status = status_client_ask(options, &problem);
    enum health health = status ? judge(&line, status, options->strict) : HEALTH_DOWN;
    if (!status)
        buffer_format(&line, "down: %s", buffer_text(&problem)); /* checkers show stdout */
    output_print("%s\n", buffer_text(&line));
    json_decref(status);
    buffer_free(&line);
    buffer_free(&problem);
    return (int)health;
}
