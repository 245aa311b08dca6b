#include "proxy/store/orchestrator/kubernetes_spellings.h"

#include "proxy/base/memory.h"
#include "proxy/store/orchestrator/spellings.h"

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
    zone = zone.size && !memmem(zone.data, zone.size, "__", 2) ? zone : bytes_of(GCE_UNSPECIFIED);
    buffer_format(id, "projects/" GCE_UNSPECIFIED "/zones/%s/disks/%s", zone.data, disk.data);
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

void kubernetes_add_guards(struct draft *draft, bool needs_no_attach)
{
    for (struct draft_volume *volume = draft->volumes; volume; volume = volume->hh.next) {
        if (volume->is_in_tree)
            spellings_guard(draft, volume, "an in-tree PersistentVolume");
        else if (volume->is_known && needs_no_attach)
            spellings_guard(draft, volume, "a CSIDriver with attachRequired: false");
    }
}
