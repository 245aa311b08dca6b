/* The ledger's two formats, the `attachments` file, and the control calls. The input is read as
 * each. */
#include "proxy/store/state/leads_file.h"
#include "proxy/store/state/ledger_journal.h"
#include "proxy/store/state/ledger_record.h"
#include "proxy/wire/control.h"
#include "tests/fuzz/fuzz.h"

static void check_record(bytes text)
{
    struct ledger_record first, second = {0};
    struct buffer written = {0}, again = {0};
    if (!ledger_record_decode(&first, text)) {
        ledger_record_encode(&written, &first.record);
        assert(is_printable(buffer_bytes(&written)));
        assert(!ledger_record_decode(&second, buffer_bytes(&written)));
        assert(second.record.entry_count == first.record.entry_count);
        for (size_t i = 0; i < first.record.entry_count; i++)
            assert(bytes_same(first.entries[i].volume, second.entries[i].volume) &&
                   bytes_same(first.entries[i].node, second.entries[i].node));
        ledger_record_encode(&again, &second.record);
        assert(bytes_same(buffer_bytes(&written), buffer_bytes(&again)));
    }
    ledger_record_free(&first);
    ledger_record_free(&second);
    buffer_free(&written);
    buffer_free(&again);
}

static void check_journal(bytes text)
{
    struct ledger_journal first = {0}, second = {0};
    ledger_journal_begin(&first);
    ledger_journal_begin(&second);
    ledger_journal_replay(text, ledger_journal_enter, &first);
    assert(!ledger_journal_replay(buffer_bytes(&first.unwritten), ledger_journal_enter, &second));
    assert(bytes_same(buffer_bytes(&first.unwritten), buffer_bytes(&second.unwritten)));
    ledger_journal_free(&first);
    ledger_journal_free(&second);
}

static void *allocate(void *context, size_t size)
{
    return memory_allocate(size);
}

static void release(void *context, void *memory)
{
    free(memory);
}

/* As a restart does. Returns whether the file was of use; if not, nothing of it may be kept. */
static bool restore_and_save(bytes text, struct buffer *saved)
{
    struct router_config config = {.life = 1};
    struct router *router =
        router_new(&config, &(struct router_actions){.allocate = allocate, .release = release});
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

static bool say_yes(void *count, uint64_t life, const struct router_question *question)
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
