#include "proxy/config/flags.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/base/units.h"
#include "proxy/config/traits.h"

#include <grp.h>
#include <stdlib.h>
#include <strings.h>

#define TOO_MANY "given too often: at most 256 are allowed"

/* Returns the word's index, or `count` if it is none of them. */
static size_t index_of(const char *value, const char *const *words, size_t count)
{
    size_t index = 0;
    while (index < count && (!words[index] || strcasecmp(value, words[index]) != 0))
        index++;
    return index;
}

/* Stores the index of `value` in `words`, a table indexed by the enum that `field` holds. */
#define READ_WORD(type, words, advice)                                                             \
    size_t index = index_of(value, words, COUNT_OF(words));                                        \
    if (index == COUNT_OF(words))                                                                  \
        return advice;                                                                             \
    *(type *)field = (type)index;                                                                  \
    return NULL

static const char *read_switch(void *field, const char *value)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    size_t index = index_of(value, words, COUNT_OF(words));
    *(bool *)field = index % 2 == 1;
    return index < COUNT_OF(words) ? NULL : "use true or false";
}

static const char *read_policy(void *field, const char *value)
{
    static const char *const words[] = {[ROUTER_ACTIVE] = "active", [ROUTER_SPREAD] = "spread"};
    READ_WORD(enum router_policy, words, "use active or spread");
}

static const char *read_fence_scope(void *field, const char *value)
{
    static const char *const words[] = {
        [ROUTER_SCOPE_NODE] = "node", [ROUTER_SCOPE_VOLUME] = "volume"};
    READ_WORD(enum router_scope, words, "use node or volume");
}

static const char *read_traits(void *field, const char *value)
{
    return traits_parse(field, value);
}

static const char *read_orchestrator_kind(void *field, const char *value)
{
    static const char *const words[] = {[ORCHESTRATOR_NONE] = "off",
                                        [ORCHESTRATOR_NOMAD] = "nomad",
                                        [ORCHESTRATOR_KUBERNETES] = "kubernetes"};
    READ_WORD(enum orchestrator_kind, words, "use auto, nomad, kubernetes or off");
}

static const char *read_orchestrator(void *field, const char *value)
{
    struct orchestrator_settings *settings = field;
    settings->is_auto = strcasecmp(value, "auto") == 0;
    return read_orchestrator_kind(&settings->kind, settings->is_auto ? "off" : value);
}

static const char *read_repair(void *field, const char *value)
{
    static const char *const words[] = {[AUDIT_REPAIR_OFF] = "off",
                                        [AUDIT_REPAIR_UNFINISHED] = "unfinished",
                                        [AUDIT_REPAIR_CLUSTER] = "cluster",
                                        [AUDIT_REPAIR_ANY] = "any"};
    READ_WORD(enum audit_mode, words, "use off, unfinished, cluster or any");
}

static const char *read_status_from(void *field, const char *value)
{
    static const char *const words[] = {
        [STATUS_FROM_ANY] = "any", [STATUS_FROM_LOOPBACK] = "loopback"};
    READ_WORD(enum status_from, words, "use loopback or any");
}

static const char *read_log_level(void *field, const char *value)
{
    READ_WORD(enum log_level, LOG_LEVEL_NAMES, "use debug, info, warn or error");
}

static const char *read_log_format(void *field, const char *value)
{
    static const char *const words[] = {[LOG_AS_TEXT] = "text", [LOG_AS_JSON] = "json"};
    READ_WORD(enum log_format, words, "use text or json");
}

static const char *read_text(void *field, const char *value)
{
    free(*(char **)field);
    *(char **)field = memory_copy_text(value);
    return *value ? NULL : "must not be empty";
}

static const char *read_name(void *field, const char *value)
{
    struct name_list *list = field;
    if (list->count == MAX_LIST_ENTRIES)
        return TOO_MANY;
    list->items = memory_resize(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count] = NULL;
    return read_text(&list->items[list->count++], value);
}

static const char *read_duration(void *field, const char *value)
{
    return units_parse_duration(value, field)
               ? NULL
               : "use a duration with a unit, such as 100ms, 2s or 5m, up to a year";
}

static const char *read_positive_duration(void *field, const char *value)
{
    const char *problem = read_duration(field, value);
    return problem || *(router_time *)field >= ROUTER_MILLISECOND ? problem : "use at least 1ms";
}

static const char *read_duration_or_off(void *field, const char *value)
{
    *(router_time *)field = ROUTER_NEVER;
    bool valid = strcasecmp(value, "off") == 0 || units_parse_duration(value, field);
    return valid ? NULL : "use off, or a duration with a unit, such as 30s or 5m";
}

static const char *read_interval_or_off(void *field, const char *value)
{
    const char *problem = read_duration_or_off(field, value);
    return problem || *(router_time *)field >= ROUTER_MILLISECOND ? problem
                                                                  : "use off, or at least 1ms";
}

static const char *read_count(void *field, const char *value)
{
    uint64_t count;
    bool valid = text_to_number(bytes_of(value), 1000000, &count) && count > 0;
    *(size_t *)field = (size_t)count;
    return valid ? NULL : "use a whole number from 1 to 1000000";
}

static const char *read_probe_count(void *field, const char *value)
{
    size_t count;
    const char *problem = read_count(&count, value);
    *(unsigned *)field = (unsigned)count;
    return problem;
}

static const char *read_count_or_off(void *field, const char *value)
{
    *(unsigned *)field = 0;
    return strcasecmp(value, "off") == 0 || !read_probe_count(field, value)
               ? NULL
               : "use off, or a whole number from 1 to 1000000";
}

static const char *read_size(void *field, const char *value)
{
    bool valid = units_parse_size(value, field) && *(size_t *)field >= 1024;
    return valid ? NULL : "use a size of at least 1KiB, such as 512KiB or 16MiB";
}

static const char *read_endpoint(struct endpoint_list *list, const char *value, bool listening)
{
    struct endpoint endpoint;
    const char *problem = endpoint_parse(&endpoint, bytes_of(value), listening);
    if (problem || endpoint_list_has(list, endpoint.name))
        return problem;
    if (list->count == MAX_LIST_ENTRIES)
        return TOO_MANY;
    endpoint_list_add(list, &endpoint);
    return NULL;
}

static const char *read_listener(void *field, const char *value)
{
    return read_endpoint(field, value, true);
}

static const char *read_backend(void *field, const char *value)
{
    return read_endpoint(field, value, false);
}

static const char *read_health_address(void *field, const char *value)
{
    *(struct endpoint *)field = (struct endpoint){0};
    return strcasecmp(value, "off") ? endpoint_parse_host_port(field, bytes_of(value), true) : NULL;
}

static const char *read_socket_mode(void *field, const char *value)
{
    unsigned long mode = strtoul(value, NULL, 8);
    *(mode_t *)field = (mode_t)mode;
    size_t digits = strspn(value, "01234567");
    return digits >= 3 && !value[digits] && mode <= ACCESSPERMS
               ? NULL
               : "use three octal digits, such as 0660 or 666";
}

static const char *read_group(void *field, const char *value)
{
    uint64_t number;
    if (!text_to_number(bytes_of(value), OWN_GROUP - 1, &number)) {
        const struct group *group = getgrnam(value);
        if (!group)
            return "no group has that name here; a number needs no entry in /etc/group";
        number = group->gr_gid;
    }
    *(gid_t *)field = (gid_t)number;
    return NULL;
}

static const char *read_dns_server(void *field, const char *value)
{
    struct endpoint *server = field;
    bool valid = !endpoint_parse_host_port(server, bytes_of(value), false) && server->address_size;
    return valid ? NULL : "use an IP address and a port, such as 127.0.0.1:53";
}

#define FLAG(flag, value, reader, field, default_value)                                            \
    .name = (flag), .placeholder = (value), .read = (reader),                                      \
    .offset = offsetof(struct options, field), .fallback = (default_value)
#define ONLY(command) (1U << (command))

const struct flag flags[] = {
    {FLAG("listen", "ENDPOINT", read_listener, listen, NULL), .repeats = true,
     .heading = "Endpoints", .help = "where clients dial (default $CSI_ENDPOINT)"},
    {FLAG("socket-mode", "MODE", read_socket_mode, socket_access.mode, "0660"),
     .help = "permissions of a unix socket"},
    {FLAG("socket-group", "GROUP", read_group, socket_access.group, NULL),
     .help = "its group, by name or number"},
    {FLAG("backend", "ENDPOINT", read_backend, backends, NULL), .repeats = true,
     .help = "a replica; the order is the preference"},
    {FLAG("backends-file", "PATH", read_text, backends_file, NULL),
     .help = "more replicas, one a line; followed as it changes"},
    {FLAG("health-listen", "HOST:PORT", read_health_address, health_listen, "off"),
     .help = "HTTP health, status and metrics"},
    {FLAG("status-from", "loopback|any", read_status_from, status_from, "any"),
     .help = "which HTTP peers are shown volumes and nodes"},
    {FLAG("dns-server", "IP:PORT", read_dns_server, dns_server, NULL),
     .help = "ask this server, not those in resolv.conf"},
    {FLAG("dns-interval", "DURATION", read_positive_duration, dns_interval, "5s"),
     .help = "time between look-ups of a host name"},

    {FLAG("policy", "active|spread", read_policy, router.policy, "active"), .heading = "Routing",
     .help = "one replica, or one for each node"},
    {FLAG("probe-interval", "DURATION", read_positive_duration, router.probe_interval, "1s"),
     .help = "time between heartbeats"},
    {FLAG("ready-interval", "DURATION", read_positive_duration, router.ready_interval, NULL),
     .help = "time between Probes (default: --probe-interval)"},
    {FLAG("probe-timeout", "DURATION", read_positive_duration, router.probe_timeout, "2s"),
     .help = "when a heartbeat is late"},
    {FLAG("silence-timeout", "DURATION", read_positive_duration, router.silence_timeout, NULL),
     .help = "when one with no sign of life is missed (default: 700ms; --probe-timeout if given)"},
    {FLAG("probe-fall", "N", read_probe_count, router.probe_fall, "2"),
     .help = "bad heartbeats in a row to leave"},
    {FLAG("probe-rise", "N", read_probe_count, router.probe_rise, "2"),
     .help = "good heartbeats in a row to rejoin"},
    {FLAG("demote-after", "N|off", read_count_or_off, router.demote_after, "5"),
     .help = "failed calls in a row before a replica ranks last"},
    {FLAG("failback-after", "DURATION|off", read_duration_or_off, router.failback_after, "30s"),
     .help = "health needed before a preferred replica takes back"},
    {FLAG("hold-timeout", "DURATION", read_duration, router.hold_timeout, "30s"),
     .help = "longest wait for a live replica or the ledger"},
    {FLAG("hang-up-after", "DURATION|off", read_interval_or_off, hang_up_after, "off"),
     .help = "time with no usable replica before unix clients are dropped"},
    {FLAG("call-timeout", "DURATION", read_positive_duration, router.call_timeout, NULL),
     .help = "how long an attach, detach or create may run (default: by the plugin, or 2m)"},
    {FLAG("settle-time", "DURATION", read_duration, router.settle_time, "2m"),
     .help = "how long a provider may work on after its driver has let go"},
    {FLAG("driver-traits", "LIST|none", read_traits, router.traits, NULL),
     .help = "what sets the driver apart (default: by the plugin)"},
    {FLAG("fence-timeout", "DURATION", read_duration, router.fence_timeout, "5m"),
     .help = "when a fence lifts with no proof; unless given, never one that guards a live disk"},
    {FLAG("fence-hold", "DURATION", read_duration, router.fence_hold, NULL),
     .help = "longest wait at a fence (default: --hold-timeout; 2s under Nomad)"},
    {FLAG("fence-scope", "node|volume", read_fence_scope, router.fence_scope, NULL),
     .help = "what a fence covers (default: by the plugin)"},

    {FLAG("orchestrator", "KIND", read_orchestrator, orchestrator, "auto"), .heading = "Fleet",
     .help = "auto, nomad, kubernetes or off: whose store shares the ledger"},
    {FLAG("orchestrator-url", "URL", read_text, orchestrator.url, NULL),
     .help = "its API, if not the usual one"},
    {FLAG("orchestrator-token-file", "PATH", read_text, orchestrator.token_file, NULL),
     .help = "a token for it, followed as it changes"},
    {FLAG("orchestrator-ca", "PATH", read_text, orchestrator.ca, NULL),
     .help = "the CAs that its certificate comes from"},
    {FLAG("ledger", "NAME", read_text, orchestrator.ledger, NULL),
     .help = "the record's name (default: after the plugin)"},
    {FLAG("plugin-id", "ID", read_text, orchestrator.plugin_id, NULL),
     .help = "Nomad's id for the plugin; also names the record"},
    {FLAG("audit-interval", "DURATION|off", read_interval_or_off, audit.interval, "5m"),
     .help = "time between the fleet's audits"},
    {FLAG("repair", "MODE", read_repair, audit.mode, "unfinished"),
     .help = "detach unclaimed volumes: off, unfinished (attaches given up), cluster or any"},

    {FLAG("tls-cert", "PATH", read_text, tls.cert, NULL), .heading = "TLS",
     .help = "this process's certificate chain, as PEM"},
    {FLAG("tls-key", "PATH", read_text, tls.key, NULL), .help = "its private key"},
    {FLAG("tls-ca", "PATH", read_text, tls.ca, NULL), .help = "the CAs that peers must come from"},
    {FLAG("tls-server-name", "NAME", read_text, tls.server_name, NULL),
     .help = "name expected of backends (default: their host)"},
    {FLAG("tls-allow", "NAME", read_name, tls.allow, NULL), .repeats = true,
     .help = "a client name to let in (default: any from the CAs)"},
    {FLAG("allow-plaintext", NULL, read_switch, allow_plaintext, NULL),
     .help = "permit tcp:// off loopback"},

    {FLAG("max-request-size", "SIZE", read_size, max_request_size, "16MiB"), .heading = "Limits",
     .help = "largest request"},
    {FLAG("max-buffered", "SIZE", read_size, max_buffered, "96MiB"),
     .help = "memory for all requests and answers"},
    {FLAG("max-calls", "N", read_count, router.max_calls, "16384"),
     .help = "calls running or waiting"},
    {FLAG("max-connections", "N", read_count, max_connections, "4096"),
     .help = "client connections"},
    {FLAG("handshake-timeout", "DURATION", read_positive_duration, handshake_timeout, "10s"),
     .help = "for a client to finish its TLS and HTTP/2 greeting"},
    {FLAG("request-timeout", "DURATION", read_positive_duration, request_timeout, "30s"),
     .help = "for a client to finish sending a request"},

    {FLAG("state-dir", "PATH|off", read_text, state_dir, NULL), .heading = "Process",
     .help = "for the ledger and the plugin's identity (default: a folder for the ledger alone)"},
    {FLAG("drain-timeout", "DURATION", read_duration, drain_timeout, "25s"),
     .help = "grace for calls after SIGTERM or SIGINT"},
    {FLAG("log-level", "LEVEL", read_log_level, log_level, "info"),
     .help = "debug, info, warn or error"},
    {FLAG("log-format", "text|json", read_log_format, log_format, "text"), .help = "on stderr"},

    {FLAG("json", NULL, read_switch, json, NULL),
     .only_for = ONLY(COMMAND_STATUS) | ONLY(COMMAND_AUDIT) | ONLY(COMMAND_WHY),
     .heading = "Commands", .help = "status, audit, why: print JSON"},
    {FLAG("all", NULL, read_switch, all, NULL), .only_for = ONLY(COMMAND_STATUS),
     .help = "status: cut no list short"},
    {FLAG("strict", NULL, read_switch, strict, NULL), .only_for = ONLY(COMMAND_CHECK),
     .help = "check: also degraded if a volume may be stuck"},
    {FLAG("yes", NULL, read_switch, yes, NULL),
     .only_for = ONLY(COMMAND_DETACH) | ONLY(COMMAND_UNFENCE),
     .help = "detach, unfence: do not ask first"},
    {FLAG("force", NULL, read_switch, force, NULL), .only_for = ONLY(COMMAND_DETACH),
     .help = "detach: even if it is claimed, or attached elsewhere"},
    {FLAG("all-nodes", NULL, read_switch, all_nodes, NULL), .only_for = ONLY(COMMAND_DETACH),
     .help = "detach: from every node, in place of NODE"},
    {FLAG("secrets-file", "PATH", read_text, secrets_file, NULL),
     .only_for = ONLY(COMMAND_DETACH) | ONLY(COMMAND_SERVE),
     .help = "detach, and repairs: the driver's secrets, as KEY=VALUE lines or a directory"},
    {FLAG("timeout", "DURATION", read_positive_duration, timeout, NULL),
     .only_for = ~(ONLY(COMMAND_SERVE) | ONLY(COMMAND_INJECT)),
     .help = "wait for the answer; 20s for unfence and dismiss, 3m for audit and why (default 3s; "
             "detach, 3m)"},

    {FLAG("image", "IMAGE", read_text, inject.image, NULL), .only_for = ONLY(COMMAND_INJECT),
     .heading = "inject", .help = "csimux's image"},
    {FLAG("remove", NULL, read_switch, inject.remove, NULL), .only_for = ONLY(COMMAND_INJECT),
     .help = "take csimux out again"},
    {FLAG("patch", NULL, read_switch, inject.patch, NULL), .only_for = ONLY(COMMAND_INJECT),
     .help = "write only the change to the controller, for kustomize"},
    {FLAG("objects", NULL, read_switch, inject.objects, NULL), .only_for = ONLY(COMMAND_INJECT),
     .help = "write only the objects that go with that"},
    {FLAG("full", NULL, read_switch, inject.full, NULL), .only_for = ONLY(COMMAND_INJECT),
     .help = "let each pod use the others' drivers too, over TLS"},
    {FLAG("namespace", "NAME", read_text, inject.namespace, NULL), .only_for = ONLY(COMMAND_INJECT),
     .help = "the controller's, if its manifests do not say"},
    {FLAG("container", "NAMES", read_text, inject.container, NULL),
     .only_for = ONLY(COMMAND_INJECT),
     .help = "the driver's, and then its helpers', if several could be"},
    {FLAG("program", "PATH", read_text, inject.program, NULL), .only_for = ONLY(COMMAND_INJECT),
     .help = "csimux on Nomad's clients (default /usr/local/bin/csimux)"},
    {0},
};

_Static_assert(COUNT_OF(flags) <= MAX_FLAGS, "raise MAX_FLAGS");

void flags_print_help(FILE *out)
{
    fputs(
        "csimux makes several replicas of a CSI controller plugin look like one that stays up.\n"
        "\n"
        "Usage:\n"
        "  csimux --listen ENDPOINT --backend ENDPOINT...   serve\n"
        "  csimux status [--json]        show replicas, calls, fences and suspect attachments\n"
        "  csimux check [--strict]       exit 0 if healthy, 1 if degraded, 2 if down\n"
        "  csimux why VOLUME [--json]    say where it is, what blocks it, and what to do\n"
        "  csimux detach VOLUME NODE     detach a volume, through the CSI socket\n"
        "  csimux unfence VOLUME [NODE]  lift its fences, for the whole fleet\n"
        "  csimux dismiss VOLUME [NODE]  clear its suspects, for the whole fleet\n"
        "  csimux audit [--json]         exit 0 if volumes are where they should be, else 1 or 2\n"
        "  csimux inject [-- FLAGS]      add csimux to the manifests or Nomad job on stdin\n"
        "  csimux --help | --version\n"
        "\n"
        "status and check ask at --health-listen; the others but inject dial --listen.\n"
        "An ENDPOINT is unix:///path, a bare path, tcp://host:port or tls://host:port.\n"
        "Every flag is also a variable, such as CSIMUX_HOLD_TIMEOUT; lists take commas there.\n",
        out);
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (flag->heading)
            fprintf(out, "\n%s:\n", flag->heading);
        int width = fprintf(out, "  --%s %s%s", flag->name,
                            flag->placeholder ? flag->placeholder : "", flag->repeats ? "..." : "");
        fprintf(out, "%*s%s", width < 32 ? 33 - width : 2, "", flag->help);
        if (flag->fallback)
            fprintf(out, " (%s)", flag->fallback);
        fputc('\n', out);
    }
}
