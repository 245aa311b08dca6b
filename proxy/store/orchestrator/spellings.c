#include "proxy/store/orchestrator/spellings.h"

#include "proxy/base/memory.h"

#include <strings.h>

void spellings_guard(struct draft *draft, struct draft_volume *volume, const char *why)
{
    draft_add_claim(draft, volume, (struct cluster_claim){.holder = bytes_of(why)});
}

static bool has(bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

struct disk {
    struct draft_volume *volume;
    bytes ending;
};

static int compare_in_any_case(bytes a, bytes b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return strncasecmp((const char *)a.data, (const char *)b.data, a.size);
}

/* GCE's ids and Azure's both end in /disks/NAME. */
bytes spellings_ending(bytes id)
{
    const uint8_t *slash = memrchr(id.data, '/', id.size);
    bytes folder = bytes_of("/disks");
    size_t before = slash ? (size_t)(slash - id.data) : 0;
    bool is_disk = before >= folder.size &&
                   compare_in_any_case((bytes){slash - folder.size, folder.size}, folder) == 0;
    return is_disk ? bytes_after(id, before - folder.size) : id;
}

bool spellings_end_alike(bytes one, bytes other)
{
    return compare_in_any_case(spellings_ending(one), spellings_ending(other)) == 0;
}

static int compare_endings(const void *first, const void *second)
{
    return compare_in_any_case(*(const bytes *)first, *(const bytes *)second);
}

bool spellings_may_matter(struct survey *survey, struct wanted_endings *wanted, bytes id)
{
    struct draft *draft = &survey->draft;
    if (draft->wants_all || survey->subject.wanted.size)
        return true;
    if (!wanted->endings) {
        wanted->endings = draft_allocate(draft, draft->wanted_count * sizeof(bytes));
        for (; wanted->count < draft->wanted_count; wanted->count++)
            wanted->endings[wanted->count] =
                spellings_ending(draft_wanted_id(draft, wanted->count));
        qsort(wanted->endings, wanted->count, sizeof(bytes), compare_endings);
    }
    bytes ending = spellings_ending(id);
    return bsearch(&ending, wanted->endings, wanted->count, sizeof(bytes), compare_endings) != NULL;
}

static int compare_ids(const struct disk *a, const struct disk *b)
{
    return compare_in_any_case(draft_id_of(a->volume), draft_id_of(b->volume));
}

static int compare_disks(const void *first, const void *second)
{
    const struct disk *a = first, *b = second;
    int order = compare_in_any_case(a->ending, b->ending);
    return order ? order : compare_ids(a, b);
}

/* They are in order, so ids that differ only in case are side by side. */
static void guard_namesakes(struct draft *draft, const struct disk *disks, size_t count)
{
    bool is_vague = false;
    for (size_t i = 0; i < count; i++)
        is_vague |= has(draft_id_of(disks[i].volume), "/" GCE_UNSPECIFIED "/");
    for (size_t i = 0; i < count; i++) {
        if (is_vague || (i > 0 && compare_ids(&disks[i - 1], &disks[i]) == 0) ||
            (i + 1 < count && compare_ids(&disks[i], &disks[i + 1]) == 0))
            spellings_guard(draft, disks[i].volume, "another spelling of its id");
    }
}

void spellings_guard_lookalikes(struct draft *draft)
{
    struct disk *disks = memory_allocate((HASH_COUNT(draft->volumes) + 1) * sizeof *disks);
    size_t count = 0;
    for (struct draft_volume *volume = draft->volumes; volume; volume = volume->hh.next) {
        if (volume->is_known)
            disks[count++] = (struct disk){volume, spellings_ending(draft_id_of(volume))};
    }
    qsort(disks, count, sizeof *disks, compare_disks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_in_any_case(disks[first].ending, disks[end].ending) == 0)
            end++;
        guard_namesakes(draft, disks + first, end - first);
    }
    free(disks);
}
