/* The command line and the CSIMUX_ variables. */
#ifndef PROXY_CONFIG_OPTIONS_H
#define PROXY_CONFIG_OPTIONS_H

#include "proxy/base/log.h"
#include "proxy/config/orchestrator_settings.h"
#include "proxy/net/listen_socket.h"
#include "proxy/net/tls.h"
#include "routing/router.h"

enum {
    EXIT_USAGE = 2,
    MAX_REPLICAS = 256,
    MAX_LIST_ENTRIES = MAX_REPLICAS
};

enum command {
    COMMAND_SERVE,
    COMMAND_STATUS,
    COMMAND_CHECK,
    COMMAND_DETACH,
    COMMAND_UNFENCE,
    COMMAND_AUDIT,
    COMMAND_WHY,
    COMMAND_DISMISS,
    COMMAND_INJECT,
    COMMAND_HOOK,
    COMMANDS
};

struct inject_settings {
    char *image, *program, *namespace, *container;
    bool full, remove, patch, objects;
    char **flags; /* for the csimux that is added: the end of argv, or NULL */
};

enum status_from {
    STATUS_FROM_ANY,
    STATUS_FROM_LOOPBACK
};

/* Text that is not given is NULL, and an endpoint that is not given has an empty name. */
struct options {
    enum command command;
    bool help, version;

    struct endpoint_list listen, backends;
    struct socket_access socket_access;
    char *backends_file, *state_dir;
    bool keeps_no_state; /* --state-dir off */
    struct endpoint health_listen, dns_server;
    enum status_from status_from;
    router_time dns_interval, drain_timeout;
    router_time hang_up_after; /* ROUTER_NEVER: off */
    struct router_config router;
    struct orchestrator_settings orchestrator;
    struct audit_config audit;

    struct tls_settings tls;
    bool allow_plaintext;

    size_t max_request_size, max_buffered, max_connections;
    router_time request_timeout, handshake_timeout;
    enum log_level log_level;
    enum log_format log_format;

    bool json, all, strict, yes, force, all_nodes;
    char *secrets_file;
    router_time timeout;       /* 0: the command's own default */
    const char *volume, *node; /* borrowed from argv */
    char **hook;               /* likewise: the words that follow it */
    struct inject_settings inject;
};

/* On failure, `error` gets one line. Call `options_free` either way. */
bool options_parse(struct options *options, int argc, char **argv, struct buffer *error);
void options_free(struct options *options);
/* Without one, it is taken for an exporter. */
bool options_have_unix_listener(const struct options *options);
/* Returns NULL, or why the endpoint cannot be a replica under these options. */
const char *options_check_backend(const struct options *options, const struct endpoint *backend);

#endif
