/* Manifests and jobs. The first byte picks the flags. */
#include "proxy/inject/documents.h"
#include "proxy/inject/inject.h"
#include "tests/fuzz/fuzz.h"

/* Its objects and lists; or NULL if it is refused. */
static json_t *values_after(const struct inject_settings *settings, bytes text, struct buffer *out)
{
    struct buffer notes = {0}, error = {0};
    json_t *values = inject(settings, text, out, &notes, &error) ? json_array() : NULL;
    assert(values ? !error.size : error.size && !out->size && is_readable(buffer_bytes(&error)));
    struct documents documents;
    bool is_read = documents_read(&documents, buffer_bytes(out), &error);
    assert(is_read);
    for (size_t i = 0; i < documents.count; i++) {
        json_t *value = documents.items[i].value;
        if (json_is_object(value) || json_is_array(value))
            json_array_append(values, value);
    }
    documents_free(&documents);
    buffer_free(&notes);
    buffer_free(&error);
    return values;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct inject_settings removal = {.remove = true},
                                        choices[] = {
                                            {.image = "csimux"},
                                            {0},
                                            {.image = "csimux", .full = true, .namespace = "disks"},
                                            {.image = "csimux", .patch = true}};
    bytes text = {data, size};
    const struct inject_settings *settings = &TAKE_ONE_OF(&text, choices);
    struct buffer out[4] = {0};
    json_t *once = values_after(settings, text, &out[0]),
           *bare = values_after(&removal, text, &out[1]);
    if (once && !settings->patch) {
        json_t *twice = values_after(settings, buffer_bytes(&out[0]), &out[2]);
        json_t *undone = values_after(&removal, buffer_bytes(&out[0]), &out[3]);
        assert(json_equal(twice, once));
        assert(json_equal(undone, bare));
        json_decref(twice);
        json_decref(undone);
    }
    json_decref(once);
    json_decref(bare);
    for (size_t i = 0; i < COUNT_OF(out); i++)
        buffer_free(&out[i]);
    return 0;
}
