/* The fields that csimux reads from CSI messages. The input is a method's number and a message. */
#include "proxy/wire/csi.h"
#include "proxy/wire/csi_volumes.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"
#include "tests/fuzz/fuzz.h"

struct keys {
    struct buffer all;
    struct csi_keys read;
};

static bool read_keys(struct keys *keys, const struct csi_method *method, bytes message)
{
    *keys = (struct keys){0};
    return csi_read_keys(method, message, &keys->all, &keys->read) == CSI_KEYS_READ;
}

static bytes volume_of(const struct keys *keys)
{
    return (bytes){keys->all.data, keys->read.volume_size};
}

static bytes node_of(const struct keys *keys)
{
    return (bytes){keys->all.data + keys->read.volume_size, keys->read.node_size};
}

static void check_keys(const struct csi_method *method, bytes message)
{
    struct keys keys, other;
    if (!read_keys(&keys, method, message)) {
        assert(keys.all.size == 0);
        return;
    }
    assert(keys.read.volume_size && contains(message, volume_of(&keys)));
    assert(contains(message, node_of(&keys)));
    if (method->kind == ROUTER_UNPUBLISH) { /* it must meet its opposite in one queue */
        assert(read_keys(&other, &csi_methods[CSI_PUBLISH], message));
        assert(bytes_same(volume_of(&keys), volume_of(&other)));
        assert(bytes_same(node_of(&keys), node_of(&other)));
        buffer_free(&other.all);
    }

    /* A repeated field counts as a driver would count it: the last one wins. */
    struct buffer longer = {0};
    buffer_add(&longer, message.data, message.size);
    buffer_add_text(&longer, "\x0a\x04last\x12\x04last");
    assert(read_keys(&other, method, buffer_bytes(&longer)));
    assert(bytes_are(volume_of(&other), "last"));
    buffer_free(&longer);
    buffer_free(&other.all);
    buffer_free(&keys.all);
}

static struct keys keys_of_detach(bytes volume, bytes node, struct header first,
                                  struct header second)
{
    struct buffer secrets = {0}, body = {0};
    headers_add(&secrets, first);
    headers_add(&secrets, second);
    csi_write_unpublish(&body, volume, node, &secrets);
    bytes message;
    struct keys keys;
    assert(grpc_single_message(buffer_bytes(&body), &message));
    assert(read_keys(&keys, &csi_methods[CSI_UNPUBLISH], message));
    assert(bytes_same(volume_of(&keys), volume) && bytes_same(node_of(&keys), node));
    buffer_free(&secrets);
    buffer_free(&body);
    return keys;
}

/* Two detaches may be shared exactly when a driver would see the same secrets in both. */
static void check_sharing(bytes input)
{
    bytes volume = take_chunk(&input), node = take_chunk(&input);
    struct header secrets[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        secrets[i].name = take_chunk(&input);
        secrets[i].value = take_chunk(&input);
    }
    if (!volume.size)
        return;
    struct keys keys = keys_of_detach(volume, node, secrets[0], secrets[1]);
    struct keys swapped = keys_of_detach(volume, node, secrets[1], secrets[0]);
    struct keys changed =
        keys_of_detach(volume, node, secrets[0], (struct header){secrets[1].name, input, false});
    bytes all = buffer_bytes(&keys.all);
    assert(bytes_same(all, buffer_bytes(&swapped.all)) ==
           (!bytes_same(secrets[0].name, secrets[1].name) ||
            bytes_same(secrets[0].value, secrets[1].value)));
    assert(bytes_same(all, buffer_bytes(&changed.all)) == bytes_same(secrets[1].value, input));
    buffer_free(&keys.all);
    buffer_free(&swapped.all);
    buffer_free(&changed.all);
}

struct listed {
    bytes message;
    size_t attachments;
    bool is_page;
};

static void count_attachment(void *context, bytes volume, bytes node)
{
    struct listed *listed = context;
    assert(volume.size ? contains(listed->message, volume) : !listed->is_page);
    assert(!node.size || contains(listed->message, node));
    listed->attachments++;
}

/* A page is taken whole or not at all, and an entry at its end is not lost. */
static void check_volumes(bytes message)
{
    struct buffer token = {0}, longer = {0};
    struct listed page = {message, 0, true}, one = {message, 0, false};
    assert(csi_read_volume(message, count_attachment, &one) || !one.attachments);
    csi_read_reporting(message);
    if (csi_read_volume_page(message, count_attachment, &page, &token)) {
        assert(!token.size || contains(message, buffer_bytes(&token)));
        buffer_add(&longer, message.data, message.size);
        buffer_add_text(&longer, "\x0a\x0a\x0a\x03\x12\x01v\x12\x03\x0a\x01n");
        struct listed more = {buffer_bytes(&longer), 0, true};
        assert(csi_read_volume_page(more.message, count_attachment, &more, &token));
        assert(more.attachments == page.attachments + 1);
    } else {
        assert(!page.attachments && !token.size);
    }
    buffer_free(&token);
    buffer_free(&longer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes input = {data, size};
    const struct csi_method *method = &TAKE_ONE_OF(&input, csi_methods);
    check_keys(method, input);
    check_sharing(input);
    check_volumes(input);

    const struct csi_method *found = csi_find_method(input);
    bytes start = input;
    uint8_t last = found->path.data[found->path.size - 1];
    if ((last == '/' || last == '.') && input.size > found->path.size)
        start.size = found->path.size; /* a row for a whole service or package */
    assert(bytes_same(found->path, start) || csi_is(found, CSI_OTHER));
    bool ready;
    assert(csi_read_probe(input, &ready) || !ready);
    struct buffer name = {0}, version = {0};
    csi_read_plugin_info(input, &name, &version);
    assert(!name.size || contains(input, buffer_bytes(&name)));
    buffer_free(&name);
    buffer_free(&version);
    return 0;
}
