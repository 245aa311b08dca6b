#include "proxy/config/options.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/config/flags.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum {
    LONGEST_ECHO = 300
};

#define NOMAD_FENCE_HOLD (2 * ROUTER_SECOND)
/* With the other defaults, the second heartbeat after a freeze is missed within 2.7 s. */
#define SILENCE_TIMEOUT (700 * ROUTER_MILLISECOND)

struct parser {
    struct options *options;
    struct buffer *error;
    bool given[MAX_FLAGS];
};

/* Writes "SUBJECT 'VALUE': PROBLEM", and returns false. */
static bool reject(struct parser *parser, const char *subject, bytes value, const char *problem)
{
    buffer_format(parser->error, "%s '", subject);
    text_add_plain(parser->error, value, LONGEST_ECHO);
    buffer_format(parser->error, "': %s", problem);
    return false;
}

static bool complain(struct parser *parser, const char *problem)
{
    buffer_add_text(parser->error, problem);
    return false;
}

/* `variable` is where the value came from, or NULL for the command line. */
static bool set_flag(struct parser *parser, const struct flag *flag, const char *value,
                     const char *variable)
{
    const char *problem = flag->read((char *)parser->options + flag->offset, value);
    if (!problem)
        return true;
    char subject[96];
    if (variable)
        snprintf(subject, sizeof subject, "--%s (from %s)", flag->name, variable);
    else
        snprintf(subject, sizeof subject, "--%s", flag->name);
    return reject(parser, subject, bytes_of(value), problem);
}

static bool applies(const struct flag *flag, enum command command)
{
    return flag->only_for ? flag->only_for >> command & 1 : command != COMMAND_INJECT;
}

static const struct flag *find_flag(bytes name)
{
    const struct flag *flag = flags;
    while (flag->name && !bytes_are(name, flag->name))
        flag++;
    return flag->name ? flag : NULL;
}

/* `*arguments` is at the flag, and is left at the last argument used. */
static bool parse_flag(struct parser *parser, char ***arguments)
{
    const char *argument = **arguments, *equals = strchr(argument, '=');
    /* What follows the name is never echoed: it may be a secret given to a flag that is not. */
    bytes name = {(const uint8_t *)argument, strcspn(argument, "=")};
    const struct flag *flag = bytes_begin(name, "--") ? find_flag(bytes_after(name, 2)) : NULL;
    if (!flag)
        return reject(parser, "unknown flag", name, "see csimux --help");

    const char *value = equals ? equals + 1 : "true";
    if (!equals && flag->placeholder) {
        value = (*arguments)[1];
        if (!value || strncmp(value, "--", 2) == 0) {
            buffer_format(parser->error, "--%s needs a value: %s", flag->name, flag->placeholder);
            return false;
        }
        ++*arguments;
    }
    parser->given[flag - flags] = true;
    return set_flag(parser, flag, value, NULL);
}

static bool names_volume(enum command command)
{
    return command == COMMAND_DETACH || command == COMMAND_UNFENCE || command == COMMAND_DISMISS ||
           command == COMMAND_WHY;
}

static bool parse_word(struct parser *parser, const char *word)
{
    static const char *const commands[] = {
        [COMMAND_STATUS] = "status",   [COMMAND_CHECK] = "check", [COMMAND_DETACH] = "detach",
        [COMMAND_UNFENCE] = "unfence", [COMMAND_AUDIT] = "audit", [COMMAND_INJECT] = "inject",
        [COMMAND_HOOK] = "hook",       [COMMAND_WHY] = "why",     [COMMAND_DISMISS] = "dismiss"};
    struct options *options = parser->options;
    if (options->command == COMMAND_SERVE) {
        for (enum command command = COMMAND_STATUS; command < COMMANDS; command++) {
            if (strcmp(word, commands[command]) == 0)
                options->command = command;
        }
        return options->command != COMMAND_SERVE ||
               reject(parser, "unknown command", bytes_of(word),
                      "use status, check, why, detach, unfence, dismiss, audit or inject");
    }
    if (!names_volume(options->command))
        return reject(parser, "unexpected argument", bytes_of(word), "see csimux --help");
    if (options->volume && options->command == COMMAND_WHY)
        return complain(parser, "why takes one VOLUME");
    if (options->node)
        return complain(parser,
                        options->command == COMMAND_DETACH
                            ? "detach takes a VOLUME and a NODE; secrets go in --secrets-file"
                        : options->command == COMMAND_UNFENCE
                            ? "unfence takes a VOLUME, and perhaps a NODE"
                            : "dismiss takes a VOLUME, and perhaps a NODE");
    *(options->volume ? &options->node : &options->volume) = word;
    return true;
}

static bool parse_arguments(struct parser *parser, char **arguments)
{
    for (bool words_only = false; *arguments; arguments++) {
        const char *argument = *arguments;
        bool parsed = true;
        if (parser->options->command == COMMAND_INJECT && strcmp(argument, "--") == 0) {
            parser->options->inject.flags = arguments + 1;
            break;
        }
        if (words_only || argument[0] != '-')
            parsed = parse_word(parser, argument);
        else if (strcmp(argument, "--") == 0)
            words_only = true;
        else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
            parser->options->help = true;
        else if (strcmp(argument, "--version") == 0)
            parser->options->version = true;
        else
            parsed = parse_flag(parser, &arguments);
        if (!parsed)
            return false;
        if (parser->options->command == COMMAND_HOOK) {
            parser->options->hook = arguments + 1;
            break;
        }
    }
    return true;
}

static bool parse_variable(struct parser *parser, const struct flag *flag, const char *variable)
{
    const char *rest = getenv(variable);
    bool parsed = true;
    while (parsed && rest && *rest) {
        size_t size = flag->repeats ? strcspn(rest, ",") : strlen(rest);
        bytes trimmed = text_trim((bytes){(const uint8_t *)rest, size});
        struct buffer value = {0};
        buffer_add(&value, trimmed.data, trimmed.size);
        parsed = !value.size || set_flag(parser, flag, buffer_text(&value), variable);
        parser->given[flag - flags] |= value.size > 0;
        buffer_free(&value);
        rest += size + (rest[size] == ',');
    }
    return parsed;
}

static bool parse_environment(struct parser *parser)
{
    struct options *options = parser->options;
    for (const struct flag *flag = flags; flag->name; flag++) {
        bool given = parser->given[flag - flags];
        if (given && !applies(flag, options->command)) {
            buffer_format(parser->error, "--%s belongs to another command; %s", flag->name,
                          options->command == COMMAND_INJECT
                              ? "flags for the csimux that is added go after --"
                              : "see csimux --help");
            return false;
        }
        if (given || !applies(flag, options->command))
            continue;
        char variable[48];
        snprintf(variable, sizeof variable, "CSIMUX_%s", flag->name);
        for (char *at = variable; *at; at++)
            *at = (char)(*at == '-' ? '_' : toupper(*at));
        if (!parse_variable(parser, flag, variable))
            return false;
    }
    const char *csi_endpoint = getenv("CSI_ENDPOINT");
    bool dials_or_listens = options->command != COMMAND_STATUS &&
                            options->command != COMMAND_CHECK && options->command != COMMAND_INJECT;
    if (dials_or_listens && !options->listen.count && csi_endpoint && *csi_endpoint)
        return set_flag(parser, find_flag(bytes_of("listen")), csi_endpoint, "CSI_ENDPOINT");
    return true;
}

static const char *check_security(const struct options *options, const struct endpoint *endpoint)
{
    return endpoint_check_security(endpoint, options->allow_plaintext, options->tls.cert != NULL);
}

const char *options_check_backend(const struct options *options, const struct endpoint *backend)
{
    if (endpoint_list_has(&options->listen, backend->name))
        return "csimux itself listens there; name a replica";
    return check_security(options, backend);
}

static bool check_endpoints(struct parser *parser, const char *flag,
                            const struct endpoint_list *list,
                            const char *(*check)(const struct options *, const struct endpoint *))
{
    for (size_t i = 0; i < list->count; i++) {
        const char *problem = check(parser->options, &list->items[i]);
        if (problem)
            return reject(parser, flag, bytes_of(list->items[i].name), problem);
    }
    return true;
}

static bool check_detach(struct parser *parser)
{
    const struct options *options = parser->options;
    if (!options->volume || !*options->volume)
        return complain(parser, "detach needs a VOLUME and a NODE");
    if (options->all_nodes && options->node)
        return complain(parser, "detach takes a NODE or --all-nodes, not both");
    if (!options->all_nodes && (!options->node || !*options->node))
        return complain(parser, "detach needs a NODE, or --all-nodes to detach from every node");
    return true;
}

static bool check(struct parser *parser)
{
    const struct options *options = parser->options;
    if (options->command == COMMAND_STATUS || options->command == COMMAND_CHECK) {
        return options->health_listen.name[0] ||
               complain(parser, "say where csimux serves HTTP, with --health-listen HOST:PORT or "
                                "CSIMUX_HEALTH_LISTEN");
    }
    if (options->command == COMMAND_INJECT)
        return options->inject.remove + options->inject.patch + options->inject.objects <= 1 ||
               complain(parser, "give only one of --remove, --patch and --objects");
    if (options->command == COMMAND_DETACH && !check_detach(parser))
        return false;
    if (names_volume(options->command) &&
        (!options->volume || !*options->volume || (options->node && !*options->node)))
        return complain(parser,
                        options->command == COMMAND_WHY
                            ? "why needs a VOLUME: its id, or any name of it"
                        : options->command == COMMAND_UNFENCE
                            ? "unfence needs a VOLUME, and perhaps a NODE; neither may be empty"
                            : "dismiss needs a VOLUME, and perhaps a NODE; neither may be empty");
    if (!options->listen.count)
        return complain(parser, "name the CSI socket, with --listen ENDPOINT or CSI_ENDPOINT; see "
                                "csimux --help");
    if (!options->tls.cert != !options->tls.key || !options->tls.cert != !options->tls.ca)
        return complain(parser, "--tls-cert, --tls-key and --tls-ca go together; give all three");
    if (!check_endpoints(parser, "--listen", &options->listen, check_security))
        return false;
    if (options->command != COMMAND_SERVE)
        return true;
    const struct orchestrator_settings *api = &options->orchestrator;
    if (!api->kind && (api->url || api->token_file || api->ca || api->ledger || api->plugin_id))
        return complain(parser, "--ledger, --plugin-id and the --orchestrator-* flags need "
                                "--orchestrator nomad or kubernetes, which auto finds only for a "
                                "unix socket in an allocation or a pod");
    if (!api->kind && options->audit.mode >= AUDIT_REPAIR_CLUSTER)
        return complain(parser,
                        "--repair needs --orchestrator nomad or kubernetes, to read the claims");
    if (!options->backends.count && !options->backends_file)
        return complain(parser, "name a replica, with --backend ENDPOINT or --backends-file PATH");
    return check_endpoints(parser, "--backend", &options->backends, options_check_backend);
}

static bool is_given(const struct parser *parser, const char *name)
{
    return parser->given[find_flag(bytes_of(name)) - flags];
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

bool options_have_unix_listener(const struct options *options)
{
    for (size_t i = 0; i < options->listen.count; i++) {
        if (options->listen.items[i].scheme == ENDPOINT_UNIX)
            return true;
    }
    return false;
}

static void default_homes(struct options *options)
{
    if (options->orchestrator.is_auto && options_have_unix_listener(options))
        options->orchestrator.kind = is_set("NOMAD_ALLOC_ID")            ? ORCHESTRATOR_NOMAD
                                     : is_set("KUBERNETES_SERVICE_HOST") ? ORCHESTRATOR_KUBERNETES
                                                                         : ORCHESTRATOR_NONE;
    options->keeps_no_state = options->state_dir && strcasecmp(options->state_dir, "off") == 0;
    if (options->keeps_no_state) {
        free(options->state_dir);
        options->state_dir = NULL;
    }
}

/* Nomad runs one call at a time for a plugin, so a held call would hold up every other volume's. */
static void default_fence_hold(struct options *options)
{
    struct router_config *router = &options->router;
    bool under_nomad = options->orchestrator.kind == ORCHESTRATOR_NOMAD || is_set("NOMAD_ALLOC_ID");
    if (router->fence_hold == ROUTER_NEVER)
        router->fence_hold = under_nomad && router->hold_timeout > NOMAD_FENCE_HOLD
                                 ? NOMAD_FENCE_HOLD
                                 : router->hold_timeout;
}

bool options_parse(struct options *options, int argc, char **argv, struct buffer *error)
{
    *options =
        (struct options){.router.fence_hold = ROUTER_NEVER, .socket_access.group = OWN_GROUP};
    struct parser parser = {.options = options, .error = error};
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (flag->fallback)
            set_flag(&parser, flag, flag->fallback, NULL);
    }
    if (!parse_arguments(&parser, argv + (argc > 0)))
        return false;
    /* A hook runs among the driver's variables, and must not fail for one of them. */
    if (options->help || options->version || options->command == COMMAND_HOOK)
        return true;
    if (!parse_environment(&parser))
        return false;
    default_homes(options);
    default_fence_hold(options);
    options->router.all_fences_expire = is_given(&parser, "fence-timeout");
    options->router.has_traits = is_given(&parser, "driver-traits");
    /* Whoever chose a --probe-timeout has said how long a pause to put up with. */
    if (!options->router.silence_timeout && !is_given(&parser, "probe-timeout"))
        options->router.silence_timeout = SILENCE_TIMEOUT;
    return check(&parser);
}

void options_free(struct options *options)
{
    endpoint_list_free(&options->listen);
    endpoint_list_free(&options->backends);
    for (size_t i = 0; i < options->tls.allow.count; i++)
        free(options->tls.allow.items[i]);
    free(options->tls.allow.items);
    free(options->backends_file);
    free(options->state_dir);
    free(options->tls.cert);
    free(options->tls.key);
    free(options->tls.ca);
    free(options->tls.server_name);
    free(options->secrets_file);
    free(options->inject.image);
    free(options->inject.program);
    free(options->inject.namespace);
    free(options->inject.container);
    free(options->orchestrator.url);
    free(options->orchestrator.token_file);
    free(options->orchestrator.ca);
    free(options->orchestrator.ledger);
    free(options->orchestrator.plugin_id);
}
