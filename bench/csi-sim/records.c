#include "bench/csi-sim/records.h"

#include "bench/common/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void put_word(FILE *out, const char *word, char separator)
{
    if (!word || !*word)
        fputc('-', out);
    for (const char *at = word; at && *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte <= ' ' || byte > '~' || byte == '%' || strcmp(word, "-") == 0)
            fprintf(out, "%%%02X", byte);
        else
            fputc(byte, out);
    }
    fputc(separator, out);
}

void print_attachments(struct cloud *cloud)
{
    struct cloud_volume volume;
    for (uint32_t cursor = 0; cloud_next_volume(cloud, &cursor, &volume);) {
        if (volume.node) {
            put_word(stdout, volume.id, ' ');
            put_word(stdout, volume.node, '\n');
        }
    }
}

void print_pending(struct cloud *cloud)
{
    struct cloud_volume volume;
    int64_t now = now_ns();
    for (uint32_t cursor = 0; cloud_next_volume(cloud, &cursor, &volume);)
        if (cloud_next_turn(cloud, volume.id, now) > now)
            put_word(stdout, volume.id, '\n');
}

void print_calls(struct cloud *cloud)
{
    const char *name;
    uint64_t count;
    for (uint32_t cursor = 0; cloud_next_counter(cloud, &cursor, &name, &count);)
        if (count)
            printf("%s %" PRIu64 "\n", name, count);
}

FILE *journal_open(const char *path)
{
    // Room for the longest line, so that each is one append and replicas never interleave.
    static char line[16 * CLOUD_MAX_NAME_BYTES];
    FILE *journal = fopen(path, "ae");
    if (!journal)
        die(EXIT_USAGE, "--journal '%s': %s", path, strerror(errno));
    setvbuf(journal, line, _IOFBF, sizeof line);
    return journal;
}

void journal_write(FILE *journal, const struct cloud_report *report)
{
    static const char *const names[] = {[CLOUD_CREATE] = "create",
                                        [CLOUD_DELETE] = "delete",
                                        [CLOUD_ATTACH] = "attach",
                                        [CLOUD_TAKE] = "attach",
                                        [CLOUD_DETACH] = "detach"};
    if (!journal)
        return;
    fprintf(journal, "%.6f %s %s ", (double)report->time_ns / 1e9, report->replica,
            names[report->operation]);
    put_word(journal, report->id, ' ');
    put_word(journal, report->node, ' ');
    fprintf(journal, "%s %" PRIu32 " ", grpc_status_name(report->status), report->after.sequence);
    put_word(journal, report->after.node, '\n');
    if (fflush(journal) != 0)
        die(EXIT_FAILURE, "cannot write the journal: %s", strerror(errno));
}

void journal_catch_up(FILE *journal, struct cloud *cloud, const char *id)
{
    struct cloud_report report;
    while (journal && cloud_next_record(cloud, id, &report))
        journal_write(journal, &report);
}
