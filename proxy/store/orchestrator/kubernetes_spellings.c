#include "proxy/store/orchestrator/kubernetes_spellings.h"

#include "proxy/base/memory.h"

#include <strings.h>

/* In a GCE disk's id, for a project or zone that the driver is left to fill in. */
#define UNSPECIFIED "UNSPECIFIED"

static void guard(struct draft *draft, struct draft_volume *volume, const char *why)
{
    draft_add_claim(draft, volume, (struct cluster_claim){.holder = bytes_of(why)});
}

static bool has(bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

static bytes last_part(bytes path)
{
    const uint8_t *slash = memrchr(path.data, '/', path.size);
    return slash ? bytes_after(path, (size_t)(slash + 1 - path.data)) : path;
}

/* Each of these gives the id that Kubernetes would send, so that the disk's attachments find it. */

static void add_plain_id(struct buffer *id, bytes disk, const json_t *labels)
{
    buffer_add(id, disk.data, disk.size);
}

static void add_ebs_id(struct buffer *id, bytes disk, const json_t *labels)
{
    add_plain_id(id, last_part(disk), labels); /* of aws://ZONE/ID */
}

static void add_gce_id(struct buffer *id, bytes disk, const json_t *labels)
{
    bytes zone = json_text_at(labels, "failure-domain.beta.kubernetes.io/zone");
    zone = zone.size ? zone : json_text_at(labels, "topology.kubernetes.io/zone");
    /* A disk in several zones is sent with its region. It is still met as a lookalike. */
    zone = zone.size && !has(zone, "__") ? zone : bytes_of(UNSPECIFIED);
    buffer_format(id, "projects/" UNSPECIFIED "/zones/%s/disks/%s", zone.data, disk.data);
}

static const struct in_tree_kind {
    const char *driver, *source, *field;
    void (*add_id)(struct buffer *id, bytes disk, const json_t *labels);
} KINDS[] = {
    {"ebs.csi.aws.com", "awsElasticBlockStore", "volumeID", add_ebs_id},
    {"pd.csi.storage.gke.io", "gcePersistentDisk", "pdName", add_gce_id},
    {"disk.csi.azure.com", "azureDisk", "diskURI", add_plain_id},
    {"cinder.csi.openstack.org", "cinder", "volumeID", add_plain_id},
    {"csi.vsphere.vmware.com", "vsphereVolume", "volumePath", add_plain_id},
    {"pxd.portworx.com", "portworxVolume", "volumeID", add_plain_id},
};

struct draft_volume *kubernetes_add_in_tree(struct survey *survey, const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec");
    const json_t *labels = json_object_get(json_object_get(object, "metadata"), "labels");
    struct buffer id = {0};
    for (const struct in_tree_kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        bytes disk = json_text_at(json_object_get(spec, kind->source), kind->field);
        if (disk.size && bytes_are(survey->subject.plugin, kind->driver))
            kind->add_id(&id, disk, labels);
    }
    struct draft_volume *volume =
        id.size ? draft_add_volume(&survey->draft, buffer_bytes(&id)) : NULL;
    if (volume)
        volume->is_in_tree = true;
    buffer_free(&id);
    return volume;
}

struct disk {
    struct draft_volume *volume;
    bytes name;
};

static int compare_in_any_case(bytes a, bytes b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return strncasecmp((const char *)a.data, (const char *)b.data, a.size);
}

static int compare_endings(const void *first, const void *second)
{
    return compare_in_any_case(*(const bytes *)first, *(const bytes *)second);
}

bool kubernetes_id_may_matter(struct survey *survey, struct wanted_endings *wanted, bytes id)
{
    struct draft *draft = &survey->draft;
    if (draft->wants_all || survey->subject.wanted.size)
        return true;
    if (!wanted->endings) {
        wanted->endings = draft_allocate(draft, draft->wanted_count * sizeof(bytes));
        for (; wanted->count < draft->wanted_count; wanted->count++)
            wanted->endings[wanted->count] = last_part(draft_wanted_id(draft, wanted->count));
        qsort(wanted->endings, wanted->count, sizeof(bytes), compare_endings);
    }
    bytes ending = last_part(id);
    return bsearch(&ending, wanted->endings, wanted->count, sizeof(bytes), compare_endings) != NULL;
}

static int compare_ids(const struct disk *a, const struct disk *b)
{
    return compare_in_any_case(draft_id_of(a->volume), draft_id_of(b->volume));
}

static int compare_disks(const void *first, const void *second)
{
    const struct disk *a = first, *b = second;
    int order = compare_in_any_case(a->name, b->name);
    return order ? order : compare_ids(a, b);
}

/* They are in order, so ids that differ only in case, which Azure ignores, are side by side. */
static void guard_namesakes(struct draft *draft, const struct disk *disks, size_t count)
{
    bool is_vague = false;
    for (size_t i = 0; i < count; i++)
        is_vague |= has(draft_id_of(disks[i].volume), "/" UNSPECIFIED "/");
    for (size_t i = 0; i < count; i++) {
        if (is_vague || (i > 0 && compare_ids(&disks[i - 1], &disks[i]) == 0) ||
            (i + 1 < count && compare_ids(&disks[i], &disks[i + 1]) == 0))
            guard(draft, disks[i].volume, "another spelling of its id");
    }
}

/* GCE's ids and Azure's both end in /disks/NAME. */
static void guard_lookalikes(struct draft *draft)
{
    struct disk *disks = memory_allocate((HASH_COUNT(draft->volumes) + 1) * sizeof *disks);
    size_t count = 0;
    for (struct draft_volume *volume = draft->volumes; volume; volume = volume->hh.next) {
        bytes id = draft_id_of(volume), name = last_part(id);
        size_t size = strlen("/disks/"), before = id.size - name.size;
        if (volume->is_known && before >= size &&
            compare_in_any_case((bytes){name.data - size, size}, bytes_of("/disks/")) == 0)
            disks[count++] = (struct disk){volume, name};
    }
    qsort(disks, count, sizeof *disks, compare_disks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_in_any_case(disks[first].name, disks[end].name) == 0)
            end++;
        guard_namesakes(draft, disks + first, end - first);
    }
    free(disks);
}

void kubernetes_add_guards(struct draft *draft, bool needs_no_attach)
{
    for (struct draft_volume *volume = draft->volumes; volume; volume = volume->hh.next) {
        if (volume->is_in_tree)
            guard(draft, volume, "an in-tree PersistentVolume");
        else if (volume->is_known && needs_no_attach)
            guard(draft, volume, "a CSIDriver with attachRequired: false");
    }
    if (!needs_no_attach)
        guard_lookalikes(draft);
}
