#include "proxy/store/orchestrator/names.h"

#include "proxy/base/memory.h"

#include <ctype.h>
#include <openssl/sha.h>

enum {
    LONGEST_NAMESPACE = 63,
    LONGEST_OBJECT = 253,
    UUID_SIZE = 36,
    LONGEST_HINT = 32,
    DIGEST_BYTES = 16,
};

bool name_is_made_of(bytes name, const char *alphabet, size_t longest)
{
    for (size_t i = 0; i < name.size; i++) {
        if (!name.data[i] || !strchr(alphabet, name.data[i]))
            return false;
    }
    return name.size > 0 && name.size <= longest;
}

bool name_is_uuid(bytes name)
{
    for (size_t i = 0; i < name.size; i++) {
        if ((name.data[i] == '-') != (i == 8 || i == 13 || i == 18 || i == 23))
            return false;
    }
    return name.size == UUID_SIZE && name_is_made_of(name, "0123456789abcdef-", UUID_SIZE);
}

bool name_is_kubernetes_namespace(bytes name)
{
    return name_is_made_of(name, NAME_LOWER, LONGEST_NAMESPACE) && name_is_kubernetes_object(name);
}

bool name_is_kubernetes_object(bytes name)
{
    if (!name_is_made_of(name, NAME_LOWER ".", LONGEST_OBJECT))
        return false;
    for (size_t i = 1; i + 1 < name.size; i++) {
        if (name.data[i] == '.' && !(isalnum(name.data[i - 1]) && isalnum(name.data[i + 1])))
            return false;
    }
    return isalnum(name.data[0]) && isalnum(name.data[name.size - 1]);
}

void name_add_digest(struct buffer *out, bytes name, const char *separator)
{
    size_t start = out->size;
    for (size_t i = 0; i < name.size && out->size - start < LONGEST_HINT; i++) {
        if (isalnum(name.data[i]))
            buffer_add_char(out, (char)tolower(name.data[i]));
    }
    buffer_format(out, "%s%s", out->size == start ? "plugin" : "", separator);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!SHA256(name.data, name.size, digest))
        memory_exhausted();
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        buffer_format(out, "%02x", digest[i]);
}
