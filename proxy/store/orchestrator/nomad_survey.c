#include "proxy/store/orchestrator/nomad_survey.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/net/http_url.h"
#include "proxy/store/orchestrator/names.h"
#include "proxy/store/orchestrator/nomad.h"
#include "proxy/store/orchestrator/nomad_claims.h"
#include "proxy/store/orchestrator/spellings.h"

enum {
    NODES_PER_PAGE = 50,
    VOLUMES_PER_PAGE = 200,
    /* Nomad tries each on every volume, all within one request's time limit. */
    MAX_FILTERED_IDS = 8,
};

enum stage {
    FINDING_PLUGIN,
    LISTING_NODES,
    READING_PLUGIN,
    LISTING_VOLUMES,
    READING_VOLUMES,
    READING_LOST_NODE, /* after which the volumes that were put off are read again */
};

/* A volume that has to be read by itself. */
struct registration {
    struct registration *next;
    bytes namespace, name, id;
    struct draft_node *lost; /* that it was put off for */
};

struct nomad_survey {
    struct survey survey;
    enum stage stage;
    bytes id_of_name; /* of the volume that has the wanted name, once that is looked for instead */
    bool cursor_is_seen; /* the next page begins with the last one's end */
    size_t registrations;
    struct registration *unread, *put_off;
    struct wanted_endings wanted_endings;
};

static struct nomad_survey *nomad_of(struct survey *survey)
{
    return CONTAINER_OF(survey, struct nomad_survey, survey);
}

static bytes sought(const struct nomad_survey *nomad)
{
    return nomad->id_of_name.size ? nomad->id_of_name : nomad->survey.subject.wanted;
}

static enum stage first_stage_with_plugin(const struct survey *survey)
{
    return survey->subject.scope.has == CLUSTER_NODES ? READING_PLUGIN : LISTING_NODES;
}

/* Requests. With no `stale` in the query, the leader answers. */

static void add_parameter(struct buffer *target, const char *before, bytes value)
{
    if (!value.size)
        return;
    buffer_add_text(target, before);
    http_url_add_escaped(target, value);
}

/* In backquotes, since a filter takes "/a/b" for a path. */
static bool fits_a_filter(bytes text)
{
    return name_is_made_of(text, NAME_MIXED " ./:#@=+,~", 1024);
}

static void add_any_spelling(struct buffer *filter, const char *field, bytes id)
{
    bytes ending = spellings_ending(id);
    buffer_format(filter, "%s matches `(?i)\\Q%.*s\\E$`", field, (int)ending.size, ending.data);
}

/* A volume with no ExternalID goes by its ID. */
static void add_few_ids(struct buffer *filter, const struct draft *draft)
{
    if (draft->wants_all || draft->wanted_count > MAX_FILTERED_IDS)
        return;
    for (size_t i = 0; i < draft->wanted_count; i++) {
        if (!fits_a_filter(draft_wanted_id(draft, i)))
            return;
    }
    buffer_add_text(filter, " and (");
    for (size_t i = 0; i < draft->wanted_count; i++) {
        add_any_spelling(filter, "ExternalID", draft_wanted_id(draft, i));
        buffer_add_text(filter, " or ");
    }
    buffer_add_text(filter, "ExternalID == ``)");
}

/* The filter only saves work, as each volume is checked again. `plugin_id` cannot do that: with
 * `namespace=*` it matches nothing. */
static void add_volume_filter(const struct nomad_survey *nomad, struct buffer *target)
{
    bytes plugin = nomad->survey.subject.plugin_id, one = sought(nomad);
    struct buffer filter = {0};
    if (fits_a_filter(plugin))
        buffer_format(&filter, "PluginID == `%.*s`", (int)plugin.size, plugin.data);
    else
        buffer_add_text(&filter, "PluginID != ``");
    if (!one.size) {
        add_few_ids(&filter, &nomad->survey.draft);
    } else if (fits_a_filter(one)) {
        buffer_add_text(&filter, " and (");
        add_any_spelling(&filter, "ExternalID", one);
        buffer_add_text(&filter, " or ");
        add_any_spelling(&filter, "ID", one);
        buffer_add_char(&filter, ')');
    }
    /* Nomad lists namespace "a" before "a-b", yet finds its place by comparing NAMESPACE.ID, in
     * which "a-b" comes first. It would start again at "a" for ever. */
    bytes cursor = buffer_bytes(&nomad->survey.cursor);
    for (size_t i = 0; i < cursor.size && i <= 128 && cursor.data[i] != '.'; i++) {
        if (cursor.data[i] == '-')
            buffer_format(&filter, " and Namespace != `%.*s`", (int)i, cursor.data);
    }
    add_parameter(target, "&filter=", buffer_bytes(&filter));
    buffer_free(&filter);
}

static enum survey_step next(struct survey *survey, struct buffer *target, const void **tag)
{
    struct nomad_survey *nomad = nomad_of(survey);
    if (nomad->stage == FINDING_PLUGIN && survey->subject.plugin_id.size)
        nomad->stage = first_stage_with_plugin(survey);
    if (nomad->stage != READING_VOLUMES && survey->unanswered)
        return SURVEY_WAIT;
    if (nomad->stage == READING_VOLUMES && !nomad->unread && nomad->put_off && !survey->unanswered)
        nomad->stage = READING_LOST_NODE;
    switch (nomad->stage) {
    case FINDING_PLUGIN:
        buffer_add_text(target, "/v1/plugins?type=csi");
        break;
    case LISTING_NODES:
        buffer_format(target, "/v1/nodes?per_page=%d", NODES_PER_PAGE);
        break;
    case READING_PLUGIN:
        /* No namespace can have this name, which keeps the plugin's own allocations out. */
        add_parameter(target, "/v1/plugin/csi/", survey->subject.plugin_id);
        buffer_add_text(target, "?namespace=.");
        break;
    case LISTING_VOLUMES:
        /* A token that may list one namespace is shown the volumes of all. */
        buffer_format(target, "/v1/volumes?type=csi&namespace=*&per_page=%d", VOLUMES_PER_PAGE);
        add_volume_filter(nomad, target);
        break;
    case READING_LOST_NODE:
        add_parameter(target, "/v1/node/",
                      (bytes){nomad->put_off->lost->hh.key, nomad->put_off->lost->hh.keylen});
        buffer_add_text(target, "?namespace=.");
        break;
    case READING_VOLUMES:
        if (!nomad->unread)
            return nomad->put_off ? SURVEY_WAIT : SURVEY_ENDED;
        add_parameter(target, "/v1/volume/csi/", nomad->unread->name);
        add_parameter(target, "?namespace=", nomad->unread->namespace);
        *tag = nomad->unread;
        nomad->unread = nomad->unread->next;
    }
    add_parameter(target, "&next_token=", buffer_bytes(&survey->cursor));
    add_parameter(target, "&region=", survey->subject.region);
    return SURVEY_ASK;
}

/* Answers */

static void refuse(struct survey *survey, const struct api_answer *answer, const char *rule)
{
    if (nomad_explain(answer, &survey->problem))
        buffer_format(&survey->problem, "the ACL rule %s", rule);
}

static bool is_list(struct survey *survey, const struct api_answer *answer, const char *rule)
{
    if (answer->status == 200 && json_is_array(answer->json))
        return true;
    refuse(survey, answer, rule);
    return false;
}

static void take_plugins(struct survey *survey, const struct api_answer *answer)
{
    if (!is_list(survey, answer, "plugin { policy = \"read\" }"))
        return;
    struct survey_subject *subject = &survey->subject;
    for (size_t i = 0; i < json_array_size(answer->json); i++) {
        const json_t *plugin = json_array_get(answer->json, i);
        bytes id = json_text_at(plugin, "ID"), provider = json_text_at(plugin, "Provider");
        if (!id.size || !provider.data)
            survey_fail(survey, "Nomad lists a plugin that csimux cannot understand");
        if (!provider.data || !bytes_same(provider, subject->plugin))
            continue;
        if (subject->plugin_id.size)
            survey_fail_about(survey, "several of Nomad's plugins are named ", provider,
                              "; choose one with --plugin-id");
        subject->plugin_id = draft_copy(&survey->draft, id);
    }
    if (answer->next_token.size)
        survey_fail(survey, "Nomad lists only some of its plugins; choose one with --plugin-id");
    if (!subject->plugin_id.size)
        survey_fail_about(survey, "Nomad has no plugin named ", subject->plugin, "");
}

static void take_nodes(struct survey *survey, const struct api_answer *answer)
{
    if (!is_list(survey, answer, "node { policy = \"read\" }"))
        return;
    for (size_t i = 0; i < json_array_size(answer->json); i++) {
        const json_t *node = json_array_get(answer->json, i);
        bytes key = json_text_at(node, "ID"), name = json_text_at(node, "Name");
        if (key.size && name.data)
            draft_add_node(&survey->draft, key, name);
        else
            survey_fail(survey, "Nomad lists a node that csimux cannot understand");
    }
    if (survey_turn_page(survey, answer->next_token))
        nomad_of(survey)->stage = READING_PLUGIN;
}

static void take_plugin(struct survey *survey, const struct api_answer *answer)
{
    bytes id = survey->subject.plugin_id, provider = json_text_at(answer->json, "Provider");
    json_t *nodes = json_object_get(answer->json, "Nodes");
    if (answer->status == 404 && api_answer_says(answer, "plugin not found"))
        survey_fail_about(survey, "Nomad has no plugin with the id ", id, "; see --plugin-id");
    else if (answer->status != 200 || !bytes_same(json_text_at(answer->json, "ID"), id) ||
             !provider.data || !(json_is_object(nodes) || json_is_null(nodes)))
        refuse(survey, answer, "plugin { policy = \"read\" }");
    else if (provider.size && survey->subject.plugin.size &&
             !bytes_same(provider, survey->subject.plugin))
        survey_fail_about(survey, "--plugin-id names a plugin of another driver, ", provider, "");

    bool is_all_that_is_read = survey->subject.scope.has == CLUSTER_NODES;
    for (void *at = json_object_iter(nodes); at; at = json_object_iter_next(nodes, at)) {
        bytes key = bytes_of(json_object_iter_key(at));
        const json_t *info = json_object_get(json_object_iter_value(at), "NodeInfo");
        bytes node_id = json_text_at(info, "ID");
        struct draft_node *node = is_all_that_is_read
                                      ? draft_add_node(&survey->draft, key, (bytes){0})
                                      : draft_find_node(&survey->draft, key);
        if (!node_id.data && !json_is_null(info)) /* null until its plugin has answered */
            survey_fail_about(survey, "Nomad's plugin has no id for the node ", key, "");
        else if (node)
            node->id = draft_share(&survey->draft, node_id);
    }
    nomad_of(survey)->stage = is_all_that_is_read ? READING_VOLUMES : LISTING_VOLUMES;
}

/* Returns false if the volume, or its stub, lacks a part. */
static bool parse_registration(const json_t *volume, struct registration *registration)
{
    bytes external = json_text_at(volume, "ExternalID"), name = json_text_at(volume, "ID");
    *registration = (struct registration){.namespace = json_text_at(volume, "Namespace"),
                                          .name = name,
                                          .id = external.size ? external : name};
    return external.data && name.size && registration->namespace.size &&
           json_text_at(volume, "PluginID").size;
}

static bool is_single_node(const json_t *holder_of_mode)
{
    return bytes_begin(json_text_at(holder_of_mode, "AccessMode"), "single-node-");
}

/* A volume's own mode is that of its claims, and empty without any. A stub has no capabilities. */
static bool may_be_multi_node(const json_t *volume)
{
    const json_t *capabilities = json_object_get(volume, "RequestedCapabilities");
    for (size_t i = 0; i < json_array_size(capabilities); i++) {
        if (!is_single_node(json_array_get(capabilities, i)))
            return true;
    }
    return json_text_at(volume, "AccessMode").size ? !is_single_node(volume)
                                                   : !json_array_size(capabilities);
}

/* Nomad's API does not show whether a volume has secrets. */
static struct draft_volume *add_volume(struct survey *survey, const struct registration *found,
                                       const json_t *object)
{
    struct draft_volume *volume = draft_add_volume(&survey->draft, found->id);
    struct buffer name = {0};
    if (bytes_same(found->name, volume->first_name)) /* a twin, which only this tells apart */
        buffer_format(&name, "%s/", found->namespace.data);
    buffer_add(&name, found->name.data, found->name.size);
    draft_register(&survey->draft, volume,
                   (struct draft_registration){.name = buffer_bytes(&name),
                                               .is_multi_node = may_be_multi_node(object)},
                   survey->subject.wanted);
    buffer_free(&name);
    return volume;
}

static bool is_zero(const json_t *stub, const char *key)
{
    return json_is_integer(json_object_get(stub, key)) && json_integer_at(stub, key) == 0;
}

static void take_stub(struct nomad_survey *nomad, const json_t *stub, struct registration found)
{
    struct draft *draft = &nomad->survey.draft;
    bytes one = sought(nomad);
    if (!bytes_same(json_text_at(stub, "PluginID"), nomad->survey.subject.plugin_id) ||
        (one.size && !spellings_end_alike(found.id, one) && !bytes_same(found.name, one)))
        return;
    if (++nomad->registrations > CLUSTER_MAX_VOLUMES)
        draft->excess = "100,000 volumes";
    const struct draft_volume *known = draft_find_volume(draft, found.id);
    bool is_wanted = one.size ? bytes_same(found.id, one) || bytes_same(found.name, one)
                              : draft->wants_all || (known && known->is_wanted);
    if (!is_wanted) {
        if (spellings_may_matter(&nomad->survey, &nomad->wanted_endings, found.id))
            draft_add_volume(draft, found.id);
        return;
    }
    /* These count the keys of ReadAllocs and WriteAllocs, from which Allocations is made. */
    if (draft->wants_all && is_zero(stub, "CurrentReaders") && is_zero(stub, "CurrentWriters")) {
        add_volume(&nomad->survey, &found, stub);
        return;
    }
    struct registration *kept = draft_allocate(draft, sizeof *kept);
    *kept = (struct registration){nomad->unread, draft_share(draft, found.namespace),
                                  draft_copy(draft, found.name),
                                  draft_id_of(draft_want(draft, found.id)), NULL};
    nomad->unread = kept;
}

/* A volume found by name may be registered under other names too, so its id is listed next. */
static void end_listing(struct nomad_survey *nomad)
{
    bytes one = sought(nomad);
    bool by_name = one.size && nomad->unread && !nomad->id_of_name.size, differ = false;
    for (const struct registration *each = nomad->unread; by_name && each; each = each->next) {
        by_name = !bytes_same(each->id, one);
        differ |= !bytes_same(each->id, nomad->unread->id);
    }
    if (!by_name) {
        nomad->stage = READING_VOLUMES;
        return;
    }
    if (differ)
        survey_fail_about(&nomad->survey, "several volumes are named ", one,
                          "; give the driver's id");
    nomad->id_of_name = nomad->unread->id;
    nomad->unread = NULL;
}

static void take_volumes(struct survey *survey, const struct api_answer *answer)
{
    if (!is_list(survey, answer, "namespace \"*\" { capabilities = [\"csi-read-volume\"] }"))
        return;
    struct nomad_survey *nomad = nomad_of(survey);
    size_t count = json_array_size(answer->json);
    bool follows_on = !survey->cursor.size;
    struct buffer place = {0};
    for (size_t i = 0; i < count; i++) {
        const json_t *stub = json_array_get(answer->json, i);
        struct registration found;
        if (!parse_registration(stub, &found)) {
            survey_fail(survey, "Nomad lists a volume that csimux cannot understand");
            break;
        }
        place.size = 0;
        buffer_add(&place, found.namespace.data, found.namespace.size);
        buffer_add_char(&place, '.');
        buffer_add(&place, found.name.data, found.name.size);
        follows_on |= i == 0 && bytes_same(buffer_bytes(&place), buffer_bytes(&survey->cursor));
        if (i > 0 || !nomad->cursor_is_seen)
            take_stub(nomad, stub, found);
    }
    /* If the volume that a page should begin with has gone, Nomad may skip whole namespaces. */
    if (!follows_on)
        survey_fail(survey, "Nomad's volumes changed between two pages of their list");
    /* A full page is not taken for the last just because a header is missing. */
    nomad->cursor_is_seen = count >= VOLUMES_PER_PAGE && !answer->next_token.size;
    if (survey_turn_page(survey, nomad->cursor_is_seen ? buffer_bytes(&place) : answer->next_token))
        end_listing(nomad);
    buffer_free(&place);
}

static bool is_put_off(struct nomad_survey *nomad, struct registration *listed,
                       const json_t *volume)
{
    listed->lost = nomad_node_to_ask_about(&nomad->survey.draft, volume);
    if (listed->lost) {
        listed->next = nomad->put_off;
        nomad->put_off = listed;
    }
    return listed->lost;
}

/* Without its id, the claim could be for any node, which is safe. */
static void take_lost_node(struct nomad_survey *nomad, const struct api_answer *answer)
{
    bytes plugin_id = nomad->survey.subject.plugin_id;
    const json_t *plugins = json_object_get(answer->json, "CSINodePlugins"),
                 *plugin = json_object_getn(plugins, (const char *)plugin_id.data, plugin_id.size);
    struct draft_node *node = nomad->put_off->lost;
    node->was_asked_about = true;
    node->id_of_lost =
        draft_share(&nomad->survey.draft, json_text_at(json_object_get(plugin, "NodeInfo"), "ID"));
    for (struct registration **link = &nomad->put_off, *each; (each = *link);) {
        if (each->lost != node) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = nomad->unread;
        nomad->unread = each;
    }
    nomad->stage = READING_VOLUMES;
}

static void take_volume(struct survey *survey, struct registration *listed,
                        const struct api_answer *answer)
{
    struct registration found;
    if (answer->status != 200) {
        if (answer->status == 404 && bytes_are(answer->body, "volume not found"))
            return;
        if (nomad_explain(answer, &survey->problem)) {
            buffer_add_text(&survey->problem, "the ACL rule namespace \"");
            text_add_plain(&survey->problem, listed->namespace, 128);
            buffer_add_text(&survey->problem, "\" { capabilities = [\"csi-read-volume\"] }");
        }
    } else if (!parse_registration(answer->json, &found) || !bytes_same(found.id, listed->id) ||
               !bytes_same(found.name, listed->name) ||
               !bytes_same(found.namespace, listed->namespace) ||
               !bytes_same(json_text_at(answer->json, "PluginID"), survey->subject.plugin_id)) {
        survey_fail_about(survey, "Nomad's volume ", listed->name, " is not as it was listed");
    } else if (!is_put_off(nomad_of(survey), listed, answer->json) &&
               !nomad_add_claims(survey, add_volume(survey, &found, answer->json), answer)) {
        survey_fail_about(survey, "csimux cannot understand the claims on Nomad's volume ",
                          listed->name, "");
    }
}

static void take(struct survey *survey, const void *tag, const struct api_answer *answer)
{
    switch (nomad_of(survey)->stage) {
    case FINDING_PLUGIN:
        take_plugins(survey, answer);
        break;
    case LISTING_NODES:
        take_nodes(survey, answer);
        break;
    case READING_PLUGIN:
        take_plugin(survey, answer);
        break;
    case LISTING_VOLUMES:
        take_volumes(survey, answer);
        break;
    case READING_LOST_NODE:
        take_lost_node(nomad_of(survey), answer);
        break;
    case READING_VOLUMES:
        take_volume(survey, (struct registration *)tag, answer);
    }
}

const struct survey_method NOMAD_SURVEY = {sizeof(struct nomad_survey), next, take};
