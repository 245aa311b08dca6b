/* The ids that calls carry. Each is a letter, a second that gives its index, and perhaps padding.
 */
#include "tests/router-sim/fleet/fleet.h"

#include <stdlib.h>
#include <string.h>

const char FOREIGN_PLUGIN[] = "other.csi";

static const char LETTERS[] = "vnpd"; /* a volume, a node, the name to create, and its disk */

static struct router_bytes name(char letter, int index)
{
    static uint8_t names[sizeof LETTERS][MAX_DISKS][ROUTER_MAX_REMEMBERED_ID];
    uint8_t *text = names[strchr(LETTERS, letter) - LETTERS][index];
    if (!text[0]) {
        memset(text, '"', ROUTER_MAX_REMEMBERED_ID); /* as costly to store as any byte */
        text[0] = (uint8_t)letter;
        text[1] = (uint8_t)('0' + index);
    }
    return (struct router_bytes){text,
                                 letter == 'v' && fleet.long_ids ? ROUTER_MAX_REMEMBERED_ID : 2};
}

struct router_bytes name_of_disk(int index)
{
    return name('d', index);
}

struct router_bytes name_of_volume(int index)
{
    return name('v', index);
}

struct router_bytes name_of_node(int index)
{
    return name('n', index);
}

struct router_bytes name_with_digest(uint64_t digest)
{
    static struct router_key keys[2][sizeof LETTERS][MAX_DISKS];
    for (int letter = 0; digest && LETTERS[letter]; letter++) {
        for (int index = 0; index < MAX_DISKS; index++) {
            struct router_bytes id = name(LETTERS[letter], index);
            struct router_key *key = &keys[fleet.long_ids][letter][index];
            if (!key->node)
                *key = router_key_of(ROUTER_PUBLISH, id, id);
            if (digest == key->volume || digest == key->node)
                return id;
        }
    }
    require(!digest, BOUNDED, "the ledger has a digest of no id");
    return (struct router_bytes){0};
}

struct router_bytes true_name(struct router_bytes shown)
{
    if (is_any_disk(shown))
        return bytes_of_text("**");
    if (!shown.size || shown.data[0] != '#')
        return shown;
    char digits[32];
    snprintf(digits, sizeof digits, "%.*s", (int)shown.size - 1, shown.data + 1);
    return name_with_digest(strtoull(digits, NULL, 16));
}

int index_of(struct router_bytes name)
{
    name = true_name(name);
    if (!name.data)
        abort();
    return name.data[1] - '0';
}

struct operation operation_named(enum router_kind kind, struct router_bytes volume,
                                 struct router_bytes node)
{
    struct operation operation = {.kind = kind, .volume = index_of(volume)};
    if (is_attachment(operation))
        operation.node = node.size ? index_of(node) : ALL_NODES;
    return operation;
}

struct router_request request_for(struct operation operation)
{
    struct router_request request = {.kind = operation.kind};
    if (operation.kind == ROUTER_CREATE) {
        request.volume = name('p', operation.volume);
        request.key_space = ROUTER_VOLUME_NAMES;
    } else if (is_provisioning(operation)) {
        request.volume = name_of_disk(operation.volume);
    } else {
        request.volume = name('v', operation.volume);
        if (is_attachment(operation) && operation.node != ALL_NODES)
            request.node = name('n', operation.node);
        request.key_space = operation.is_for_snapshot ? ROUTER_VOLUME_NAMES + 1 : 0;
        request.fingerprint = bytes_of_text(operation.other_secret ? "other" : "usual");
        request.multi_node = is_multi_node(operation);
    }
    return request;
}

struct router_bytes lasting_name(struct router_bytes borrowed)
{
    return borrowed.size ? name((char)borrowed.data[0], index_of(borrowed))
                         : (struct router_bytes){0};
}

struct operation_text text_of(struct operation operation)
{
    struct router_request request = request_for(operation);
    struct operation_text text;
    snprintf(text.text, sizeof text.text, "%s %.*s%s%.*s", KIND_WORDS[operation.kind],
             NAME_ARGS(request.volume), request.node.size ? " " : "", NAME_ARGS(request.node));
    return text;
}
