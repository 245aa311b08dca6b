#include "tests/fuzz/fuzz.h"

#include <utf8proc.h>

uint8_t take_byte(bytes *input)
{
    if (!input->size)
        return 0;
    *input = bytes_after(*input, 1);
    return input->data[-1];
}

bytes take_chunk(bytes *input)
{
    size_t size = take_byte(input);
    bytes chunk = {input->data, size < input->size ? size : input->size};
    *input = bytes_after(*input, chunk.size);
    return chunk;
}

bool is_printable(bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    }
    return true;
}

bool is_readable(bytes text)
{
    while (text.size) {
        int32_t code;
        ssize_t size = utf8proc_iterate(text.data, (ssize_t)text.size, &code);
        if (size < 0 || (code != ' ' && strchr("CZ", utf8proc_category_string(code)[0])))
            return false;
        text = bytes_after(text, (size_t)size);
    }
    return true;
}

bool contains(bytes text, bytes part)
{
    return text.size && memmem(text.data, text.size, part.data, part.size);
}

json_t *parse_json(bytes text)
{
    json_t *value = json_loadb((const char *)text.data, text.size,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    assert(value);
    return value;
}
