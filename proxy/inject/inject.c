#include "proxy/inject/inject.h"

#include "proxy/base/text.h"
#include "proxy/inject/manifests.h"
#include "proxy/inject/nomad_job.h"

static bool is_text(const char *value)
{
    json_t *text = json_string(value ? value : "");
    json_decref(text);
    return text != NULL;
}

static bool check_settings(struct injection *injection)
{
    const struct inject_settings *settings = injection->settings;
    bool is_sound = is_text(settings->image) && is_text(settings->program);
    for (char **flag = settings->flags; flag && *flag; flag++)
        is_sound &= is_text(*flag);
    return is_sound || injection_refuse(injection, "an argument is not UTF-8");
}

static bool has_objects(const struct documents *documents)
{
    for (size_t i = 0; i < documents->count; i++) {
        if (json_is_object(documents->items[i].value) || json_is_array(documents->items[i].value))
            return true;
    }
    return false;
}

static bool has_job_block(bytes input)
{
    for (bytes line; text_next_line(&input, &line);) {
        if (bytes_begin(line, "job \""))
            return true;
    }
    return false;
}

static bool read_input(struct injection *injection, bytes input, struct documents *documents)
{
    struct buffer problem = {0};
    bool is_read = documents_read(documents, input, &problem) && has_objects(documents);
    if (!is_read && has_job_block(input))
        injection_refuse(
            injection,
            "this is HCL; give it `nomad job inspect JOB` or `nomad job run -output FILE`");
    else if (!is_read && problem.size)
        injection_refuse(injection, "the input is neither YAML nor JSON: %s",
                         buffer_text(&problem));
    else if (!is_read)
        injection_refuse(injection, "the input has no manifest and no job");
    buffer_free(&problem);
    return is_read;
}

static bool rewrite(struct injection *injection, struct documents *documents, struct buffer *out)
{
    const struct inject_settings *settings = injection->settings;
    bool is_done = true;
    for (size_t i = 0; is_done && i < documents->count; i++) {
        const struct document *document = &documents->items[i];
        json_t *results = json_array(), *result;
        bool is_job = nomad_job_is(document->value);
        is_done = is_job ? nomad_job_rewrite(injection, document->value, results)
                         : manifests_rewrite(injection, documents, document->value, results);
        /* Nomad takes only JSON, and kustomize a stream only as YAML. */
        bool is_whole = !settings->patch && !settings->objects;
        documents->is_json = (is_job && documents->count == 1) || (documents->is_json && is_whole);
        FOREACH_ITEM (result, results)
            documents_write(documents, is_whole && result_at == 0 ? document : NULL, result, out);
        json_decref(results);
    }
    return is_done &&
           (injection->controllers || settings->remove ||
            injection_refuse(injection,
                             "found no CSI controller: no Deployment or StatefulSet has "
                             "an attacher or a provisioner, and no task is a controller plugin"));
}

bool inject(const struct inject_settings *settings, bytes input, struct buffer *out,
            struct buffer *notes, struct buffer *error)
{
    struct injection injection = {.settings = settings};
    struct documents documents = {0};
    struct buffer text = {0};
    bool is_done = check_settings(&injection) && read_input(&injection, input, &documents) &&
                   rewrite(&injection, &documents, &text);
    if (is_done) {
        buffer_add(out, text.data, text.size);
        buffer_add(notes, injection.notes.data, injection.notes.size);
    }
    buffer_add(error, injection.error.data, injection.error.size);
    documents_free(&documents);
    buffer_free(&text);
    buffer_free(&injection.subject);
    buffer_free(&injection.notes);
    buffer_free(&injection.error);
    return is_done;
}
