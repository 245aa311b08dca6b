#include "proxy/store/orchestrator/kubernetes_claims.h"

#include "proxy/base/text.h"
#include "proxy/store/orchestrator/names.h"
#include "routing/repair/claims.h"

#include <openssl/sha.h>
#include <time.h>

#define NAME_PREFIX "csi-"
#define OUT_OF_SERVICE "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
#define NO_FINALIZERS "--type=merge -p '{\"metadata\":{\"finalizers\":null}}'"

enum {
    DIGESTS_PER_TURN = 2000
};

struct stray {
    struct stray *next;
    struct cluster_claim claim;
    uint8_t digest[SHA256_DIGEST_LENGTH];
};

static bool parse_digest(bytes name, uint8_t digest[SHA256_DIGEST_LENGTH])
{
    if (!bytes_begin(name, NAME_PREFIX))
        return false;
    bytes hex = bytes_after(name, strlen(NAME_PREFIX));
    if (hex.size != (size_t)2 * SHA256_DIGEST_LENGTH)
        return false;
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
        uint64_t value;
        if (!text_to_hex((bytes){hex.data + 2 * i, 2}, &value))
            return false;
        digest[i] = (uint8_t)value;
    }
    return true;
}

/* Kubernetes names an attachment after its volume's id, its driver and its node. */
static bool is_named_after(const struct survey *survey, const struct stray *stray, bytes id)
{
    char storage[512];
    struct buffer text = BUFFER_IN(storage);
    buffer_add(&text, id.data, id.size);
    buffer_add(&text, survey->subject.plugin.data, survey->subject.plugin.size);
    buffer_add(&text, stray->claim.node_name.data, stray->claim.node_name.size);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(text.data, text.size, digest);
    buffer_free(&text);
    return memcmp(digest, stray->digest, sizeof digest) == 0;
}

static void add_claim(struct draft *draft, struct draft_volume *volume, struct cluster_claim claim)
{
    const struct draft_node *node = draft_find_node(draft, claim.node_name);
    struct cluster_claim *in_use = draft_find_bare_claim(draft, volume, claim.node_name);
    if (node && !claim.node.size)
        claim.node = node->id;
    enum claim_counting counting =
        claim_counting(claim.node, node ? node->id : (bytes){0}, in_use != NULL);
    if (node && counting == CLAIM_FOR_BOTH_IDS)
        draft_add_claim(draft, volume,
                        (struct cluster_claim){.node = node->id,
                                               .node_name = claim.node_name,
                                               .holder = claim.holder,
                                               .is_in_use = claim.is_in_use});
    if (!in_use || counting != CLAIM_AS_THE_ENTRY) {
        draft_add_claim(draft, volume, claim);
        return;
    }
    claim.node = draft_share(draft, claim.node);
    claim.node_name = in_use->node_name;
    claim.holder = draft_keep(draft, claim.holder);
    claim.release_command = draft_keep(draft, claim.release_command);
    claim.is_expected = in_use->is_expected && !claim.is_in_use;
    *in_use = claim;
}

/* A taint ends the node's pods, and has their disks detached. An attachment that is being deleted
 * waits for nothing but its finalizer. */
static void add_release_command(struct buffer *out, const struct cluster_claim *claim)
{
    bool taints = claim->trouble == CLUSTER_NODE_IS_SILENT && claim->is_in_use;
    bytes name = taints ? claim->node_name : claim->holder;
    if (!claim->trouble || !name_is_kubernetes_object(name))
        return;
    int size = (int)name.size;
    if (taints)
        buffer_format(out, "kubectl taint node %.*s " OUT_OF_SERVICE, size, name.data);
    else if (claim->is_in_use)
        buffer_format(out, "kubectl delete volumeattachment %.*s%s", size, name.data,
                      claim->detach_step ? " --wait=false && " : "");
    if (claim->detach_step)
        buffer_format(out, "kubectl patch volumeattachment %.*s " NO_FINALIZERS, size, name.data);
}

int64_t kubernetes_time_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    struct tm parts = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%SZ", &parts) ? timegm(&parts) : 0;
}

static void keep_stray(struct draft *draft, struct strays *strays, struct stray stray)
{
    stray.claim.node = draft_copy(draft, stray.claim.node);
    stray.claim.node_name = draft_copy(draft, stray.claim.node_name);
    stray.claim.holder = draft_copy(draft, stray.claim.holder);
    stray.claim.release_command = draft_copy(draft, stray.claim.release_command);
    stray.next = strays->first;
    strays->first = memcpy(draft_allocate(draft, sizeof stray), &stray, sizeof stray);
    if (++strays->count > CLUSTER_MAX_CLAIMS)
        draft->excess = "200,000 claims";
}

static bool attribute(struct survey *survey, struct strays *strays, const json_t *source,
                      struct cluster_claim claim)
{
    const json_t *inline_spec = json_object_get(source, "inlineVolumeSpec");
    bytes handle = json_text_at(json_object_get(inline_spec, "csi"), "volumeHandle");
    bytes name = json_text_at(source, "persistentVolumeName");
    if (!handle.size && !name.size)
        return false;
    struct draft_volume *volume = handle.size ? draft_add_volume(&survey->draft, handle)
                                              : draft_find_alias(&survey->draft, name);
    if (volume)
        add_claim(&survey->draft, volume, claim);
    char storage[256];
    struct buffer bystander = BUFFER_IN(storage);
    bool has_id = volume || draft_find_bystander(&survey->draft, name, &bystander);
    bytes id = volume ? draft_id_of(volume) : buffer_bytes(&bystander);
    struct stray stray = {.claim = claim};
    if (parse_digest(claim.holder, stray.digest)) {
        if (!has_id || !is_named_after(survey, &stray, id))
            keep_stray(&survey->draft, strays, stray);
    } else if (!has_id) {
        survey_fail_about(survey, "nothing says which volume the VolumeAttachment ", claim.holder,
                          " holds, as it has no PersistentVolume of this driver");
    }
    buffer_free(&bystander);
    return true;
}

bool kubernetes_add_attachment(struct survey *survey, struct strays *strays, const json_t *object,
                               int64_t now)
{
    const json_t *metadata = json_object_get(object, "metadata");
    const json_t *spec = json_object_get(object, "spec");
    const json_t *attached = json_object_get(json_object_get(object, "status"), "attached");
    const json_t *deletion = json_object_get(metadata, "deletionTimestamp");
    bytes node_name = json_text_at(spec, "nodeName");
    if (!node_name.size || !json_is_boolean(attached))
        return false;
    const struct draft_node *node = draft_find_node(&survey->draft, node_name);
    bytes node_id =
        json_text_at(json_object_get(metadata, "annotations"), "csi.alpha.kubernetes.io/node-id");
    struct cluster_claim claim = claim_of_attachment(
        (struct claim_attachment){.says_attached = json_is_true(attached),
                                  .is_being_deleted = deletion && !json_is_null(deletion),
                                  .node_exists = node != NULL,
                                  .has_node_id = node_id.size > 0,
                                  .node_silent_since = node ? node->silent_since : 0,
                                  .created = kubernetes_time_at(metadata, "creationTimestamp"),
                                  .deleted = kubernetes_time_at(metadata, "deletionTimestamp")},
        now);
    claim.node = node_id;
    claim.node_name = node_name;
    claim.holder = json_text_at(metadata, "name");
    struct buffer command = {0};
    add_release_command(&command, &claim);
    claim.release_command = buffer_bytes(&command);
    bool understood = attribute(survey, strays, json_object_get(spec, "source"), claim);
    buffer_free(&command);
    return understood;
}

/* One that matches no volume holds a disk that Kubernetes no longer has, and so is not listed. */
bool kubernetes_place_strays(struct survey *survey, struct strays *strays)
{
    struct draft *draft = &survey->draft;
    if ((uint64_t)strays->count * draft->wanted_count > KUBERNETES_MAX_DIGESTS) {
        survey_fail(survey, "too many VolumeAttachments have no PersistentVolume of this driver");
        return true;
    }
    if (!draft->wanted_count)
        return true;
    for (int work = 0; strays->first && work < DIGESTS_PER_TURN; work++) {
        struct stray *stray = strays->first;
        bytes id = draft_wanted_id(draft, strays->tried++);
        bool found = is_named_after(survey, stray, id);
        if (found)
            add_claim(draft, draft_add_volume(draft, id), stray->claim);
        if (found || strays->tried == draft->wanted_count) {
            strays->first = stray->next;
            strays->tried = 0;
        }
    }
    return !strays->first;
}
