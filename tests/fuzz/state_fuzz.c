/* The identity file, which is also read with a true checksum added; and the history. */
#include "proxy/store/state/history_record.h"
#include "proxy/store/state/identity_file.h"
#include "tests/fuzz/fuzz.h"

static void assert_same(const struct identity *a, const struct identity *b)
{
    assert(bytes_same(buffer_bytes(&a->name), buffer_bytes(&b->name)));
    for (size_t i = 0; i < IDENTITY_METHODS; i++) {
        const struct reply *x = a->answers[i], *y = b->answers[i];
        assert(x && y ? x->code == y->code &&
                            bytes_same(buffer_bytes(&x->body), buffer_bytes(&y->body))
                      : x == y);
    }
}

static void check(bytes text)
{
    struct identity identity = {0}, again = {0};
    struct buffer saved = {0};
    if (identity_file_decode(&identity, text)) {
        assert_same(&identity, &again);
        return;
    }
    identity_file_encode(&saved, &identity);
    assert(!identity_file_decode(&again, buffer_bytes(&saved)));
    assert_same(&identity, &again);
    identity_clear(&again);

    /* A file cut short, or with one bit wrong, is never believed. The last newline is spare. */
    size_t at = text.size * 7919 % (saved.size - 1);
    assert(identity_file_decode(&again, (bytes){saved.data, at}));
    saved.data[at] ^= 1;
    assert(identity_file_decode(&again, buffer_bytes(&saved)));
    identity_clear(&identity);
    buffer_free(&saved);
}

/* Whatever is read can be written again in any room, and what was kept comes back. */
static void check_history(bytes text, size_t room)
{
    json_t *record = history_record_decode(text);
    if (!record)
        return;
    struct buffer saved = {0};
    history_record_encode(&saved, record, room);
    json_t *again = history_record_decode(buffer_bytes(&saved));
    assert(saved.size <= room && json_object_size(json_object_get(again, "volumes")) ==
                                     json_object_size(json_object_get(record, "volumes")));
    json_decref(record);
    json_decref(again);
    buffer_free(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check((bytes){data, size});
    check_history((bytes){data, size}, 128 + size / 2);
    uint32_t hash = 0x811c9dc5;
    for (const uint8_t *at = data; at < data + size; at++)
        hash = (hash ^ *at) * 0x01000193;
    struct buffer sealed = {0};
    buffer_add(&sealed, data, size);
    buffer_format(&sealed, "end %u\n", hash);
    check(buffer_bytes(&sealed));
    buffer_free(&sealed);
    assert(budget_used() == 0);
    return 0;
}
