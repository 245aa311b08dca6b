/* The ledger's two formats, the `attachments` file, and the control calls. The input is read as
 * each. */
#include "proxy/store/state/leads_file.h"
#include "proxy/store/state/ledger_journal.h"
#include "proxy/store/state/ledger_record.h"
#include "proxy/wire/control.h"
#include "tests/fuzz/fuzz.h"

static size_t count_runs(const struct router_record *record)
{
    size_t count = 0;
    for (size_t i = 0; i < record->item_count; i++)
        count += record->items[i].is == ROUTER_RUN;
    return count;
}

static void *allocate(void *context, size_t size)
{
    return memory_allocate(size);
}

static void release(void *context, void *memory)
{
    free(memory);
}

static void ignore_fence(void *context, const struct router_fence_view *fence,
                         enum router_fence_change change)
{
}

static void ignore_suspect(void *context, const struct router_suspect_view *suspect)
{
}

static void write_file(void *out, const struct router_record *record)
{
    ledger_journal_write(out, &(struct ledger_routes){0}, &(struct ledger_file_heading){.seat = 1},
                         record);
}

static bool restore(void *router, const struct router_record *part)
{
    return router_restore(router, 1, part);
}

static struct router *new_router(struct buffer *file)
{
    return router_new(&(struct router_config){.life = UINT64_MAX, .home = ROUTER_IN_FILE},
                      &(struct router_actions){file,
                                               {allocate, release},
                                               .ledger = {.write_record = write_file,
                                                          .fence_changed = ignore_fence,
                                                          .suspect_added = ignore_suspect}});
}

/* The router has been given some parts. It must write a file that gives another all that it has. */
static void check_restart(struct router *router, struct buffer *file)
{
    restore(router, NULL);
    router_rewrite_file(router, 1);
    router_sync(router, 1);
    assert(contains(buffer_bytes(file), bytes_of("\"version\":2")));
    struct router *next = new_router(NULL);
    assert(!ledger_journal_read(buffer_bytes(file), restore, next));
    restore(next, NULL);
    assert(router_stats(next)->suspects == router_stats(router)->suspects);
    assert(router_stats(next)->fences == router_stats(router)->fences);
    router_free(next, 1);
    router_free(router, 1);
    buffer_free(file);
}

static void check_record(bytes text)
{
    struct ledger_part first, second = {0};
    struct buffer written = {0}, again = {0}, file = {0};
    bool is_readable = !ledger_record_decode(&first, text);
    if (is_readable) {
        struct router *router = new_router(&file);
        restore(router, &first.record);
        check_restart(router, &file);
    }
    if (is_readable && !first.record.is_older) {
        assert(ledger_record_encode(&written, &first.record) &&
               is_printable(buffer_bytes(&written)));
        assert(!ledger_record_decode(&second, buffer_bytes(&written)));
        assert(count_runs(&second.record) == count_runs(&first.record));
        ledger_record_encode(&again, &second.record);
        assert(bytes_same(buffer_bytes(&written), buffer_bytes(&again)));
    }
    ledger_part_free(&first);
    ledger_part_free(&second);
    buffer_free(&written);
    buffer_free(&again);
}

static void check_heading(bytes text)
{
    struct ledger_file_heading first, second;
    struct buffer file = {0};
    ledger_journal_read_heading(text, &first);
    ledger_journal_write(&file, &(struct ledger_routes){0}, &first, &(struct router_record){0});
    ledger_journal_read_heading(buffer_bytes(&file), &second);
    assert(first.seat == second.seat && strcmp(first.record, second.record) == 0);
    assert(file.size <= LEDGER_MAX_HEADING);
    buffer_free(&file);
}

static void check_journal(bytes text)
{
    check_heading(text);
    struct buffer file = {0};
    struct router *router = new_router(&file);
    ledger_journal_read(text, restore, router);
    check_restart(router, &file);
}

/* As a restart does. Returns whether the file was of use; if not, nothing of it may be kept. */
static bool restore_and_save(bytes text, struct buffer *saved)
{
    struct router *router = new_router(NULL);
    bool usable = !leads_file_decode(text, router);
    leads_file_encode(saved, router);
    assert(is_printable(buffer_bytes(saved)));
    assert(usable || contains(buffer_bytes(saved), bytes_of("[]")));
    router_free(router, 0);
    return usable;
}

static void check_leads(bytes text)
{
    struct buffer saved = {0}, again = {0};
    if (restore_and_save(text, &saved)) {
        assert(restore_and_save(buffer_bytes(&saved), &again));
        assert(bytes_same(buffer_bytes(&saved), buffer_bytes(&again)));
    }
    buffer_free(&saved);
    buffer_free(&again);
}

static bool say_yes(void *count, uint64_t life, struct router_question *question)
{
    ++*(size_t *)count;
    return true;
}

static void count_down(void *count, const struct router_question *question)
{
    --*(size_t *)count;
}

static void check_control(bytes text)
{
    struct reply *as_reply = reply_new_message(text);
    struct request *request = request_new(&csi_methods[CSI_CONTROL]);
    buffer_add(&request->body, as_reply->body.data, as_reply->body.size);
    size_t count = 0;
    struct reply *answer = control_vouch_answer(request, say_yes, &count);
    if (answer)
        control_each_vouched(answer, count_down, &count);
    assert(count == 0);

    struct buffer volume = {0}, node = {0};
    assert(!control_read_subject(request, &volume, &node) || volume.size);
    control_read_unfenced(as_reply, &(struct control_unfenced){0});
    buffer_free(&volume);
    buffer_free(&node);
    request_drop(request);
    reply_drop(answer);
    reply_drop(as_reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_record((bytes){data, size});
    check_journal((bytes){data, size});
    check_leads((bytes){data, size});
    check_control((bytes){data, size});
    return 0;
}
