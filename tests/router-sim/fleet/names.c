/* The ids that calls carry. Each is a letter, a second that gives its index, and perhaps padding.
 */
#include "tests/router-sim/fleet/fleet.h"

#include <string.h>

static const char LETTERS[] = "vnpd"; /* a volume, a node, the name to create, and its disk */

static struct router_bytes name(char letter, int index)
{
    static uint8_t names[sizeof LETTERS][MAX_DISKS][ROUTER_MAX_SHARED_ID];
    uint8_t *text = names[strchr(LETTERS, letter) - LETTERS][index];
    if (!text[0]) {
        memset(text, '"', ROUTER_MAX_SHARED_ID); /* as costly to store as any byte */
        text[0] = (uint8_t)letter;
        text[1] = (uint8_t)('0' + index);
    }
    return (struct router_bytes){text, letter == 'v' && fleet.long_ids ? ROUTER_MAX_SHARED_ID : 2};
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

int index_of(struct router_bytes name)
{
    return name.data[1] - '0';
}

struct router_request request_for(struct operation operation)
{
    struct router_request request = {.kind = operation.kind};
    if (operation.kind == ROUTER_CREATE) {
        request.volume = name('p', operation.volume);
        request.key_space = ROUTER_VOLUME_NAMES;
    } else if (operation.kind == ROUTER_DELETE) {
        request.volume = name_of_disk(operation.volume);
    } else {
        request.volume = name('v', operation.volume);
        request.node = name('n', operation.node);
        request.multi_node = fleet.multi_node && operation.kind == ROUTER_PUBLISH;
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
