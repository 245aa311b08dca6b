#include "proxy/config/secrets.h"

#include "proxy/base/text.h"
#include "proxy/config/secrets_text.h"
#include "proxy/wire/headers.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* In a mounted Secret, a link to the directory that has its present files. */
#define DATA_LINK "..data"

enum {
    MAX_SIZE = 1 << 20, /* of the file, or of a directory's files together */
    MAX_READINGS = 3,   /* of a Secret that is rotated meanwhile */
    LONGEST_PATH = 8192,
};

struct reading {
    struct buffer *secrets;
    const char *path;
    struct buffer place; /* of the problem within the path: "/NAME" or ":LINE" */
};

/* Where that link in the directory leads, to be freed; or NULL. */
static char *follow(bytes directory, const char *link)
{
    struct buffer path = {0};
    buffer_format(&path, "%.*s/%s", (int)directory.size, directory.data, link);
    char *found = realpath(buffer_text(&path), NULL);
    buffer_free(&path);
    return found;
}

/* The present files of the Secret that the directory is, to be freed; or NULL. */
static char *find_mounted_files(bytes directory)
{
    char *files = follow(directory, DATA_LINK);
    if (files)
        return files;
    /* The path may itself lead through the link. */
    char *above = follow(directory, "../" DATA_LINK),
         *itself = above ? follow(directory, ".") : NULL;
    free(above);
    return itself;
}

/* A Secret's value may have an = of its own, but seldom has a final newline. */
static bool is_bare_value(const char *path, bytes text)
{
    if (!text.size || memchr(text.data, '\n', text.size))
        return false;
    const char *slash = strrchr(path, '/');
    char *files = find_mounted_files(slash ? (bytes){(const uint8_t *)path, (size_t)(slash - path)}
                                           : bytes_of("."));
    bool is_mounted = files != NULL;
    free(files);
    return is_mounted;
}

static const char *read_lines(struct reading *reading,
                              const char *(*read)(struct buffer *, const char *, size_t))
{
    struct buffer text = {0};
    size_t line;
    const char *problem = read(&text, reading->path, MAX_SIZE);
    if (!problem && is_bare_value(reading->path, buffer_bytes(&text)))
        problem = "this looks like one bare value of a mounted Secret; give its directory, or if "
                  "it is KEY=VALUE, end it with a newline";
    if (!problem && (problem = secrets_parse(reading->secrets, buffer_bytes(&text), &line)))
        buffer_format(&reading->place, ":%zu", line);
    buffer_free(&text);
    return problem;
}

static bytes without_what_editors_add(bytes value)
{
    if (bytes_begin(value, "\xef\xbb\xbf"))
        value = bytes_after(value, 3);
    if (value.size && value.data[value.size - 1] == '\n')
        value.size -= value.size > 1 && value.data[value.size - 2] == '\r' ? 2 : 1;
    return value;
}

static const char *read_key(struct reading *reading, const char *directory, const char *name,
                            bool is_mounted, size_t *room)
{
    struct buffer path = {0}, text = {0};
    buffer_format(&path, "%s/%s", directory, name);
    const char *problem = buffer_read_file(&text, buffer_text(&path), *room);
    bytes value = buffer_bytes(&text);
    if (value.size > *room)
        problem = "the directory's files hold more than 1 MiB";
    else if (!problem && is_mounted)
        problem = secrets_add(reading->secrets, bytes_of(name), value);
    else if (!problem)
        problem =
            secrets_add_typed(reading->secrets, bytes_of(name), without_what_editors_add(value));
    if (problem)
        buffer_format(&reading->place, "/%s", name);
    else
        *room -= value.size;
    buffer_free(&path);
    buffer_free(&text);
    return problem;
}

/* A Secret's key may begin with a dot. Elsewhere such a file is an editor's, or git's. */
static bool names_a_key(const char *name, bool is_mounted)
{
    return is_mounted ? strcmp(name, ".") != 0 && strcmp(name, "..") != 0 : name[0] != '.';
}

static const char *read_keys(struct reading *reading, const char *directory, bool is_mounted)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return strerror(errno);
    const char *problem = NULL;
    for (size_t room = MAX_SIZE; !problem;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            problem = errno ? strerror(errno) : NULL;
            break;
        }
        if (names_a_key(entry->d_name, is_mounted))
            problem = read_key(reading, directory, entry->d_name, is_mounted, &room);
    }
    closedir(listing);
    return problem;
}

/* The kubelet deletes the old files once the link has moved, so a reading is whole only if the link
 * has stayed. */
static const char *read_directory(struct reading *reading)
{
    for (int i = 0; i < MAX_READINGS; i++) {
        char *before = find_mounted_files(bytes_of(reading->path));
        if (!before)
            return read_keys(reading, reading->path, false);
        const char *problem = read_keys(reading, before, true);
        char *after = find_mounted_files(bytes_of(reading->path));
        bool has_stayed = after && strcmp(before, after) == 0;
        free(before);
        free(after);
        if (has_stayed)
            return problem;
        reading->secrets->size = reading->place.size = 0;
    }
    return "the Secret keeps changing while it is read";
}

bool secrets_read(struct buffer *secrets, const char *path,
                  const char *(*read)(struct buffer *, const char *, size_t), struct buffer *error)
{
    struct reading reading = {.secrets = secrets, .path = path};
    struct stat status;
    const char *problem = stat(path, &status) == 0 && S_ISDIR(status.st_mode)
                              ? read_directory(&reading)
                              : read_lines(&reading, read);
    if (problem) {
        buffer_add_text(error, "--secrets-file ");
        text_add_plain(error, bytes_of(path), LONGEST_PATH);
        text_add_plain(error, buffer_bytes(&reading.place), LONGEST_PATH);
        buffer_format(error, ": %s", problem);
    }
    buffer_free(&reading.place);
    return !problem;
}

static size_t longest_secret_at(bytes text, const struct buffer *secrets)
{
    size_t longest = 0;
    struct header secret;
    for (size_t position = 0; headers_next(secrets, &position, &secret);) {
        size_t size = secret.value.size;
        if (size > longest && size <= text.size && memcmp(text.data, secret.value.data, size) == 0)
            longest = size;
    }
    return longest;
}

void secrets_redact(struct buffer *out, bytes text, const struct buffer *secrets)
{
    size_t hidden_until = 0; /* secrets may overlap */
    for (size_t at = 0; at < text.size; at++) {
        size_t size = longest_secret_at(bytes_after(text, at), secrets);
        if (size && at >= hidden_until)
            buffer_add_text(out, "[secret]");
        if (at + size > hidden_until)
            hidden_until = at + size;
        if (at >= hidden_until)
            buffer_add_char(out, (char)text.data[at]);
    }
}
