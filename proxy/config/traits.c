#include "proxy/config/traits.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"

#include <strings.h>

static const struct {
    const char *word;
    size_t offset;
} TRAITS[] = {
    {"ordered", offsetof(struct router_traits, ordered)},
    {"whole-volume", offsetof(struct router_traits, whole_volume)},
    {"whole-node", offsetof(struct router_traits, whole_node)},
    {"one-per-node", offsetof(struct router_traits, one_per_node)},
    {"sticky", offsetof(struct router_traits, sticky)},
};

static bool add_trait(struct router_traits *traits, bytes word)
{
    for (size_t i = 0; i < COUNT_OF(TRAITS); i++) {
        if (word.size == strlen(TRAITS[i].word) &&
            strncasecmp((const char *)word.data, TRAITS[i].word, word.size) == 0)
            return *((bool *)traits + TRAITS[i].offset) = true;
    }
    return false;
}

const char *traits_parse(struct router_traits *traits, const char *list)
{
    *traits = (struct router_traits){0};
    if (strcasecmp(list, "none") == 0)
        return NULL;
    do {
        size_t size = strcspn(list, ",");
        if (!add_trait(traits, text_trim((bytes){(const uint8_t *)list, size})))
            return "use none, or some of ordered, whole-volume, whole-node, one-per-node and "
                   "sticky, with commas between them";
        list += size;
    } while (*list++);
    return NULL;
}

json_t *traits_json(const struct router_traits *traits)
{
    json_t *words = json_array();
    for (size_t i = 0; i < COUNT_OF(TRAITS); i++) {
        if (*((const bool *)traits + TRAITS[i].offset))
            json_array_append_new(words, json_string(TRAITS[i].word));
    }
    return words;
}
