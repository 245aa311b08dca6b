#include "proxy/store/orchestrator/place.h"

#include "proxy/store/orchestrator/names.h"

#include <stdio.h>
#include <stdlib.h>

/* Takes the text up to the next slash, and the slash. */
static bytes take_part(const char **text)
{
    bytes part = {(const uint8_t *)*text, strcspn(*text, "/")};
    *text += part.size + ((*text)[part.size] == '/');
    return part;
}

struct place place_parse(const char *text)
{
    struct place place = {0};
    bytes orchestrator = take_part(&text);
    if (bytes_are(orchestrator, "nomad")) {
        place.kind = ORCHESTRATOR_NOMAD;
    } else if (bytes_are(orchestrator, "kubernetes")) {
        place.namespace = take_part(&text);
        place.name = take_part(&text);
        if (name_is_kubernetes_namespace(place.namespace) && name_is_kubernetes_object(place.name))
            place.kind = ORCHESTRATOR_KUBERNETES;
    }
    place.id = bytes_of(text);
    return place.kind && name_is_uuid(place.id) ? place : (struct place){0};
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

void place_of_this_process(char place[ROUTER_PLACE_SIZE])
{
    /* The longest valid place fits with room to spare, so one that is cut short is not valid. */
    snprintf(place, ROUTER_PLACE_SIZE, "nomad/%s", variable("NOMAD_ALLOC_ID"));
    if (place_parse(place).kind)
        return;
    snprintf(place, ROUTER_PLACE_SIZE, "kubernetes/%s/%s/%s", variable("POD_NAMESPACE"),
             variable("POD_NAME"), variable("POD_UID"));
    if (!place_parse(place).kind)
        place[0] = '\0';
}
