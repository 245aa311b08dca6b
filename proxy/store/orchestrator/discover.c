#include "proxy/store/orchestrator/discover.h"

#include "proxy/base/text.h"
#include "proxy/net/endpoint.h"
#include "proxy/store/orchestrator/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum {
    LONGEST_NOMAD_NAME = 128
};

/* Templates often leave a variable set, and empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *if_present(const char *path)
{
    return access(path, F_OK) == 0 ? path : NULL;
}

static bool reject(struct buffer *error, const char *problem)
{
    buffer_add_text(error, problem);
    return false;
}

/* `name` has been checked, and so fits. */
static void set_name(char *to, bytes name)
{
    if (name.data)
        memcpy(to, name.data, name.size);
    to[name.size] = '\0';
}

static bool take_flags(const struct orchestrator_settings *settings, struct api_settings *api,
                       struct buffer *error)
{
    api->url = settings->url;
    api->url_source = "--orchestrator-url";
    api->token_file = settings->token_file;
    api->https.ca = settings->ca;
    return !settings->url || !settings->ca || strncasecmp(settings->url, "https:", 6) == 0 ||
           reject(error, "--orchestrator-ca needs an https:// --orchestrator-url");
}

static bool find_nomad_server(struct api_settings *api, struct buffer *error)
{
    const char *secrets = variable("NOMAD_SECRETS_DIR"), *address = variable("NOMAD_ADDR");
    api->token = variable("NOMAD_TOKEN");
    api->token_source = "NOMAD_TOKEN";
    if (secrets && !api->token && !api->token_file) {
        snprintf(api->made_token_file, sizeof api->made_token_file, "%s/nomad_token", secrets);
        api->token_file = if_present(api->made_token_file);
    }
    if (secrets && !api->url) {
        snprintf(api->made_url, sizeof api->made_url, "unix:%s/api.sock", secrets);
        if (if_present(api->made_url + strlen("unix:"))) {
            api->url = api->made_url;
            api->url_source = "the Task API socket in NOMAD_SECRETS_DIR";
            return api->token || api->token_file ||
                   reject(error, "Nomad's Task API needs a token: give the task "
                                 "identity { env = true }, or pass --orchestrator-token-file");
        }
    }
    if (!api->url) {
        api->url = address;
        api->url_source = "NOMAD_ADDR";
    }
    if (!api->url)
        return reject(error, "Nomad's address is not known: run as a Nomad task, set NOMAD_ADDR, "
                             "or pass --orchestrator-url");
    /* Nomad's own client sends the token there too. */
    api->allow_plaintext_token = address && strcmp(api->url, address) == 0;
    return true;
}

static bool find_nomad_certificates(struct https_settings *https, struct buffer *error)
{
    https->ca = https->ca ? https->ca : variable("NOMAD_CACERT");
    https->cert = variable("NOMAD_CLIENT_CERT");
    https->key = variable("NOMAD_CLIENT_KEY");
    https->server_name = variable("NOMAD_TLS_SERVER_NAME");
    if (https->server_name &&
        !name_is_made_of(bytes_of(https->server_name), NAME_MIXED ".:", ENDPOINT_HOST_SIZE - 1))
        return reject(error, "NOMAD_TLS_SERVER_NAME is neither a host name nor an IP address");
    return !https->cert == !https->key ||
           reject(error, "NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY must be set together");
}

static bool take_nomad_name(char *to, const char *source, const char *otherwise,
                            struct buffer *error)
{
    const char *name = variable(source);
    if (name && !name_is_made_of(bytes_of(name), NAME_MIXED ".", LONGEST_NOMAD_NAME)) {
        buffer_format(error, "%s must be at most 128 letters, digits, '.', '_' and '-'", source);
        return false;
    }
    set_name(to, bytes_of(name ? name : otherwise));
    return true;
}

bool discover_nomad(const struct orchestrator_settings *settings, struct api_settings *api,
                    struct record_address *address, struct buffer *error)
{
    const char *path = settings->ledger;
    if (path && (!name_is_made_of(bytes_of(path), NAME_MIXED "~/", LONGEST_NOMAD_NAME) ||
                 path[0] == '/' || path[strlen(path) - 1] == '/' || strstr(path, "//")))
        return reject(error, "--ledger must be a Nomad variable's path: at most 128 letters, "
                             "digits, '-', '_' and '~', in parts joined by '/'");
    set_name(address->name, bytes_of(path ? path : ""));
    return take_flags(settings, api, error) && find_nomad_server(api, error) &&
           find_nomad_certificates(&api->https, error) &&
           take_nomad_name(address->namespace, "NOMAD_NAMESPACE", "default", error) &&
           take_nomad_name(address->region, "NOMAD_REGION", "", error);
}

static bool find_kubernetes_server(struct api_settings *api, struct buffer *error)
{
    if (!api->url) {
        const char *host = variable("KUBERNETES_SERVICE_HOST");
        const char *port = variable("KUBERNETES_SERVICE_PORT");
        if (!host)
            return reject(error, "the Kubernetes API's address is not known: run in a pod, or "
                                 "pass --orchestrator-url");
        snprintf(api->made_url, sizeof api->made_url,
                 strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                 port ? port : "443");
        api->url = api->made_url;
        api->url_source = "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT";
    }
    if (!api->token_file)
        api->token_file = if_present(SERVICE_ACCOUNT "token");
    if (!api->https.ca)
        api->https.ca = if_present(SERVICE_ACCOUNT "ca.crt");
    return api->token_file || api->url != api->made_url ||
           reject(error, "the pod has no service account token: set automountServiceAccountToken, "
                         "or pass --orchestrator-token-file");
}

static bool find_own_namespace(struct record_address *address, struct buffer *error)
{
    struct buffer file = {0};
    bytes name = {0};
    if (variable("POD_NAMESPACE")) {
        name = bytes_of(variable("POD_NAMESPACE"));
    } else if (!buffer_read_file(&file, SERVICE_ACCOUNT "namespace", sizeof address->namespace)) {
        bytes rest = buffer_bytes(&file);
        text_next_line(&rest, &name);
    }
    bool valid = name_is_kubernetes_namespace(name);
    if (valid)
        set_name(address->namespace, name);
    buffer_free(&file);
    return valid || reject(error, "the ledger's namespace is not known: set POD_NAMESPACE to a "
                                  "namespace's name, or pass --ledger NAMESPACE/NAME");
}

bool discover_kubernetes(const struct orchestrator_settings *settings, struct api_settings *api,
                         struct record_address *address, struct buffer *error)
{
    const char *ledger = settings->ledger, *slash = ledger ? strchr(ledger, '/') : NULL;
    if (ledger) {
        bytes namespace = {(const uint8_t *)ledger, slash ? (size_t)(slash - ledger) : 0};
        bytes name = bytes_of(slash ? slash + 1 : ledger);
        if (!name_is_kubernetes_object(name) || (slash && !name_is_kubernetes_namespace(namespace)))
            return reject(error, "--ledger must be a ConfigMap's NAME or NAMESPACE/NAME, in "
                                 "lower-case letters, digits, '-' and '.'");
        set_name(address->namespace, namespace);
        set_name(address->name, name);
    }
    return take_flags(settings, api, error) && find_kubernetes_server(api, error) &&
           (slash || find_own_namespace(address, error));
}
