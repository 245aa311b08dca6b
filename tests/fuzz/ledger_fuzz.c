/* The ledger's two formats, and the control calls. The input is read as each. */
#include "proxy/store/ledger_journal.h"
#include "proxy/store/ledger_record.h"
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
    check_control((bytes){data, size});
    return 0;
}
