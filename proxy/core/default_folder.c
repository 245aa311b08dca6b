#include "proxy/core/default_folder.h"

#include "proxy/store/orchestrator/names.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static const char *absolute(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value == '/' ? value : NULL;
}

static const char *users_home(void)
{
    const char *home = absolute("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    home = user && user->pw_dir[0] == '/' ? user->pw_dir : home;
    return home && home[1] ? home : "";
}

static void add_root(struct buffer *out)
{
    const char *root;
    if ((root = absolute("STATE_DIRECTORY"))) /* systemd's is a list */
        buffer_add(out, root, strcspn(root, ":"));
    else if ((root = absolute("NOMAD_ALLOC_DIR")))
        buffer_format(out, "%s/data/csimux", root);
    else if ((root = absolute("XDG_STATE_HOME")))
        buffer_format(out, "%s/csimux", root);
    else
        buffer_format(out, "%s/.local/state/csimux", users_home());
}

static void add_path(struct buffer *out, const char *path)
{
    char here[PATH_MAX];
    if (*path != '/' && getcwd(here, sizeof here))
        buffer_format(out, "%s/", here);
    buffer_add_text(out, path);
}

static void add_endpoint(struct buffer *out, const struct endpoint *endpoint)
{
    if (endpoint->scheme == ENDPOINT_UNIX)
        add_path(out, endpoint->address.un.sun_path);
    else
        buffer_add_text(out, endpoint_host_port(endpoint));
}

/* Unix sockets come first, so that the order of flags, or one more port, changes nothing. */
static bool comes_before(const struct endpoint *one, const struct endpoint *other)
{
    bool is_unix = one->scheme == ENDPOINT_UNIX;
    return is_unix != (other->scheme == ENDPOINT_UNIX) ? is_unix
                                                       : strcmp(one->name, other->name) < 0;
}

/* Returns the first after `last`, which may be NULL; or NULL. Port 0 names no socket. */
static const struct endpoint *next_of(const struct endpoint_list *list, const struct endpoint *last)
{
    const struct endpoint *next = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct endpoint *each = &list->items[i];
        if ((each->scheme == ENDPOINT_UNIX || each->port) && (!last || comes_before(last, each)) &&
            (!next || comes_before(each, next)))
            next = each;
    }
    return next;
}

static void add_backends(struct buffer *out, const struct options *options)
{
    buffer_add_text(out, "for ");
    for (const struct endpoint *each = NULL; (each = next_of(&options->backends, each));) {
        add_endpoint(out, each);
        buffer_add_char(out, '\n');
    }
    if (options->backends_file)
        add_path(out, options->backends_file);
}

void default_folder(struct buffer *out, const struct options *options)
{
    struct buffer subject = {0};
    const struct endpoint *socket = next_of(&options->listen, NULL);
    if (socket)
        add_endpoint(&subject, socket);
    else
        add_backends(&subject, options);
    add_root(out);
    buffer_add_char(out, '/');
    name_add_digest(out, buffer_bytes(&subject), "-");
    buffer_free(&subject);
}
