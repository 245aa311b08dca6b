/* A whole reading of an orchestrator's volumes, nodes and claims. The input is a byte that chooses
 * what is read, and then a line for each answer: a byte for its status, Nomad's paging token, a
 * space, and the body. */
#include "proxy/base/text.h"
#include "proxy/store/orchestrator/kubernetes_survey.h"
#include "proxy/store/orchestrator/nomad_survey.h"
#include "routing/router.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "s3cr3t"
#define PLUGIN "pd.csi.storage.gke.io"

/* What the answers plainly said, as a second reader sees it. */
struct witness {
    json_t *handles; /* by PersistentVolume */
    json_t *claimed; /* ids */
    bool saw_failure, saw_attachment;
};

static json_t *at(const json_t *object, const char *first, const char *second)
{
    return json_object_get(json_object_get(object, first), second);
}

static void witness_nomad_volume(struct witness *witness, const json_t *volume)
{
    const char *key = json_text_at(volume, "ExternalID").size ? "ExternalID" : "ID";
    if (json_array_size(json_object_get(volume, "Allocations")) ||
        json_object_size(json_object_get(volume, "ReadAllocs")) ||
        json_object_size(json_object_get(volume, "WriteAllocs")))
        json_array_append(witness->claimed, json_object_get(volume, key));
}

static void witness_object(struct witness *witness, const char *target, const json_t *object)
{
    static const char IN_USE[] = "kubernetes.io/csi/" PLUGIN "^";
    const json_t *spec = json_object_get(object, "spec"), *csi = json_object_get(spec, "csi");
    bytes name = json_text_at(json_object_get(object, "metadata"), "name");
    if (strstr(target, "/persistentvolumes?") && name.size &&
        bytes_are(json_text_at(csi, "driver"), PLUGIN))
        json_object_setn_nocheck(witness->handles, (const char *)name.data, name.size,
                                 json_object_get(csi, "volumeHandle"));

    const json_t *in_use = strstr(target, "/nodes?") ? at(object, "status", "volumesInUse") : NULL;
    for (size_t i = 0; i < json_array_size(in_use); i++) {
        const char *entry = json_string_value(json_array_get(in_use, i));
        size_t size = json_string_length(json_array_get(in_use, i));
        if (entry && strncmp(entry, IN_USE, strlen(IN_USE)) == 0)
            json_array_append_new(witness->claimed,
                                  json_stringn(entry + strlen(IN_USE), size - strlen(IN_USE)));
    }

    if (!strstr(target, "/volumeattachments?") ||
        !bytes_are(json_text_at(spec, "attacher"), PLUGIN))
        return;
    witness->saw_attachment = true;
    const json_t *source = json_object_get(spec, "source");
    json_t *handle = json_object_get(at(source, "inlineVolumeSpec", "csi"), "volumeHandle");
    name = json_text_at(source, "persistentVolumeName");
    if (!json_string_length(handle))
        handle = json_object_getn(witness->handles, (const char *)name.data, name.size);
    json_array_append(witness->claimed, handle);
}

static void give_answer(struct survey *survey, const char *target, const void *tag, bytes line,
                        struct witness *witness)
{
    static const int statuses[] = {200, 404, 403, 410, 500, 200, 200, 200};
    int status = TAKE_ONE_OF(&line, statuses);
    bytes next_token = {line.data, 0};
    while (line.size && take_byte(&line) != ' ')
        next_token.size++;
    struct api_answer answer = api_answer_of(status, line, TOKEN);
    answer.next_token = next_token;
    answer.date = 1800000000;

    bool is_volume = bytes_begin(bytes_of(target), "/v1/volume/");
    bool may_be_refused = strstr(target, "/csidrivers?") && witness->saw_attachment;
    bool is_excused = (is_volume && status == 404) || (may_be_refused && status == 403);
    witness->saw_failure |= status != 200 ? !is_excused : !answer.json;
    if (is_volume && status == 200)
        witness_nomad_volume(witness, answer.json);
    const json_t *items = json_object_get(answer.json, "items");
    for (size_t i = 0; bytes_begin(bytes_of(target), "/api") && i < json_array_size(items); i++)
        witness_object(witness, target, json_array_get(items, i));
    survey_take(survey, tag, &answer);
    json_decref(answer.json);
}

static bool is_in_scope(const struct cluster_scope *scope, bytes id)
{
    bool is_in = scope->has == CLUSTER_ALL;
    for (size_t i = 0; i < scope->count; i++)
        is_in |= bytes_same(scope->ids[i], id);
    return is_in;
}

static void check_cluster(const struct cluster *cluster, const struct survey_subject *subject,
                          const json_t *claimed)
{
    assert(!subject->wanted.size || cluster->volume_count <= 1);
    for (size_t i = 0; i < cluster->node_count; i++)
        assert(cluster->nodes[i].id.size);
    for (size_t i = 0; i < cluster->volume_count; i++) {
        const struct cluster_volume *volume = &cluster->volumes[i];
        assert(cluster_find_volume(cluster, volume->id) == volume);
        assert(subject->wanted.size || is_in_scope(&subject->scope, volume->id));
        assert(volume->name.size || (volume->is_multi_node && !volume->twin_name.size));
        for (size_t j = 0; j < volume->claim_count; j++) {
            const struct cluster_claim *claim = &volume->claims[j];
            assert(!(claim->is_pending && claim->is_attached));
            assert(is_readable(claim->release_command));
        }
    }
    for (size_t i = 0; i < json_array_size(claimed); i++) {
        const json_t *text = json_array_get(claimed, i);
        bytes id = {(const uint8_t *)json_string_value(text), json_string_length(text)};
        const struct cluster_volume *volume = cluster_find_volume(cluster, id);
        assert(volume ? volume->claim_count > 0 : !is_in_scope(&subject->scope, id));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const bytes ids[] = {bytes_of("data"), bytes_of("odd`"), bytes_of("v"), bytes_of("/disks/D"),
                         bytes_of("v")};
    const struct survey_subject subjects[] = {
        {.scope.has = CLUSTER_ALL},
        {.scope = {CLUSTER_SOME, &ids[2], 1}, .wanted = ids[2]},
        {.scope = {CLUSTER_SOME, &ids[0], 1}, .wanted = ids[0]},
        {.scope = {CLUSTER_SOME, &ids[1], 1}, .wanted = ids[1]},
        {.scope = {CLUSTER_SOME, &ids[2], 3}},
        {.scope.has = CLUSTER_NODES}};
    bytes input = {data, size}, line;
    uint8_t choice = take_byte(&input);
    struct survey_subject subject = subjects[choice / 2 % COUNT_OF(subjects)];
    subject.plugin = bytes_of(PLUGIN);
    struct survey *survey = survey_new(choice % 2 ? &NOMAD_SURVEY : &KUBERNETES_SURVEY, subject);
    struct witness witness = {.handles = json_object(), .claimed = json_array()};
    struct buffer target = {0};
    const void *tag;
    for (enum survey_step step; (step = survey_next(survey, &target, &tag)) != SURVEY_ENDED;) {
        assert(step != SURVEY_WAIT);
        if (step == SURVEY_PAUSE)
            continue;
        assert(is_printable(buffer_bytes(&target)) && !strpbrk(buffer_text(&target), " #"));
        give_answer(survey, buffer_text(&target), tag,
                    text_next_line(&input, &line) ? line : bytes_of(""), &witness);
    }
    bytes problem = buffer_bytes(&survey->problem);
    assert(is_readable(problem) && !contains(problem, bytes_of(TOKEN)));
    assert(problem.size || !witness.saw_failure);
    if (!problem.size)
        check_cluster(&survey->cluster, &subject, witness.claimed);
    json_decref(witness.handles);
    json_decref(witness.claimed);
    buffer_free(&target);
    survey_free(survey);
    return 0;
}

/* Changed bytes are seldom still JSON, so every other change is to a whole value. */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static void change_a_value(json_t *parent, unsigned *dice)
{
    static const char *const VALUES[] = {"null",
                                         "0",
                                         "true",
                                         "false",
                                         "\"\"",
                                         "[]",
                                         "{}",
                                         "[1]",
                                         "\"v\"",
                                         ("\"" TOKEN "\""),
                                         "\"a\\u0000\\u001b\""};
    size_t count = json_array_size(parent) + json_object_size(parent);
    size_t index = count ? (size_t)rand_r(dice) % count : 0;
    void *member = json_object_iter(parent);
    for (size_t i = 0; i < index; i++)
        member = json_object_iter_next(parent, member);
    json_t *child = member ? json_object_iter_value(member) : json_array_get(parent, index);
    size_t how = (size_t)rand_r(dice) % (COUNT_OF(VALUES) + 3);
    if ((json_array_size(child) || json_object_size(child)) && rand_r(dice) % 5)
        change_a_value(child, dice);
    else if (how < COUNT_OF(VALUES) && member)
        json_object_iter_set_new(parent, member, parse_json(bytes_of(VALUES[how])));
    else if (how < COUNT_OF(VALUES) / 2)
        json_array_set_new(parent, index, parse_json(bytes_of(VALUES[how])));
    else if (member)
        json_object_del(parent, json_object_iter_key(member));
    else
        json_array_append_new(parent, json_deep_copy(child));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    size_t start = size ? (size_t)rand_r(&seed) % size : 0, end;
    while (start && data[start - 1] != '\n')
        start--;
    while (start < size && data[start++] != ' ')
        continue;
    for (end = start; end < size && data[end] != '\n';)
        end++;
    json_t *body = rand_r(&seed) % 2 ? json_read((bytes){data + start, end - start}) : NULL;
    if (!body)
        return LLVMFuzzerMutate(data, size, max_size);
    change_a_value(body, &seed);
    struct buffer text = {0};
    json_write(&text, body);
    if (size - (end - start) + text.size <= max_size) {
        memmove(data + start + text.size, data + end, size - end);
        memcpy(data + start, text.data, text.size);
        size += text.size - (end - start);
    }
    buffer_free(&text);
    return size;
}
