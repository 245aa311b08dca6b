#include "proxy/inject/patch.h"

enum {
    RECORD_VERSION = 1
};

static bool directs(const json_t *patch, const char *directive)
{
    return bytes_are(json_text_at(patch, "$patch"), directive);
}

static bool merges(const json_t *patch)
{
    return json_is_object(patch) ? !json_object_get(patch, "$patch")
                                 : json_is_object(json_array_get(patch, 0));
}

static bool is_empty(const json_t *value)
{
    return !json_object_size(value) && !json_array_size(value);
}

static size_t index_of(const json_t *list, const char *key, const json_t *name)
{
    size_t index = 0;
    for (; index < json_array_size(list); index++) {
        const json_t *own = json_object_get(json_array_get(list, index), key);
        if (json_is_object(json_array_get(list, index)) &&
            json_equal(own ? own : json_null(), name))
            break;
    }
    return index;
}

/* Returns what undoes it, or NULL. */
static json_t *apply_to_item(json_t *list, const json_t *patch)
{
    const char *key = json_object_iter_key(json_object_iter((json_t *)patch));
    json_t *name = key ? json_object_get(patch, key) : NULL;
    size_t index = name ? index_of(list, key, name) : 0;
    json_t *item = json_array_get(list, index);
    if (!name || directs(patch, "delete")) {
        if (name)
            json_array_remove(list, index);
        return NULL;
    }
    if (!item && directs(patch, "merge"))
        return NULL; /* it has been taken out since */
    if (!item) {
        json_array_append_new(list, json_deep_copy(patch));
        return json_pack("{sO,ss}", key, name, "$patch", "delete");
    }
    json_t *rest = json_copy((json_t *)patch),
           *undo = json_pack("{sO,ss}", key, name, "$patch", "merge");
    json_object_del(rest, key);
    json_object_del(rest, "$patch");
    json_object_update_new(undo, patch_apply(item, rest));
    json_decref(rest);
    return undo;
}

static json_t *merge(json_t *target, const json_t *patch)
{
    if (json_is_object(patch))
        return patch_apply(target, patch);
    json_t *undo = json_array();
    for (size_t i = 0; i < json_array_size(patch); i++)
        json_array_append_new(undo, apply_to_item(target, json_array_get(patch, i)));
    return undo;
}

static json_t *put(json_t *target, const char *key, const json_t *patch)
{
    json_t *undo = json_deep_copy(json_object_get(target, key));
    json_object_set_new(undo, "$patch", json_string("replace"));
    if (directs(patch, "delete")) {
        json_object_del(target, key);
    } else {
        json_t *value = json_deep_copy(patch);
        json_object_del(value, "$patch");
        json_object_set_new(target, key, value);
    }
    return undo ? undo : json_pack("{ss}", "$patch", "delete");
}

static json_t *apply_to_member(json_t *target, const char *key, const json_t *patch)
{
    json_t *old = json_object_get(target, key), *inner = json_object_get(patch, "$in");
    if (inner) {
        if (old && json_typeof(old) == json_typeof(inner))
            json_decref(merge(old, inner));
        if (is_empty(old) && json_object_set(target, key, json_object_get(patch, "$else")) != 0)
            json_object_del(target, key);
        return json_null();
    }
    if (!merges(patch))
        return put(target, key, patch);
    if (!is_empty(old) && json_typeof(old) == json_typeof(patch))
        return merge(old, patch);
    json_t *made = json_is_object(patch) ? json_object() : json_array();
    json_t *undo = json_pack("{so,sO*}", "$in", merge(made, patch), "$else", old);
    json_object_set_new(target, key, made);
    return undo;
}

json_t *patch_apply(json_t *target, const json_t *patch)
{
    json_t *undo = json_object(), *member;
    const char *key;
    json_object_foreach ((json_t *)patch, key, member)
        json_object_set_new(undo, key, apply_to_member(target, key, member));
    return undo;
}

json_t *patch_record(const json_t *undo)
{
    struct buffer text = {0};
    json_write(&text, json_pack("{si,sO}", "version", RECORD_VERSION, "undo", undo));
    json_t *record = json_string(buffer_text(&text));
    buffer_free(&text);
    return record;
}

bool patch_undo(json_t *target, bytes record)
{
    json_t *read = json_read(record), *undo = json_object_get(read, "undo");
    bool is_known = json_integer_at(read, "version") == RECORD_VERSION && json_is_object(undo);
    if (is_known)
        json_decref(patch_apply(target, undo));
    json_decref(read);
    return is_known;
}
