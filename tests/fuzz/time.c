/* time.c: the quick and the general time readers agree, and what is read can be written back. */
#include "base/text.h"
#include "record/time_run.h"

static void check_run_of_lines(struct str text) {
    struct time_run run = {0};
    for (struct str line; text.size && str_split(&text, '\n', &line);) {
        int64_t alone = 0, in_run = 0;
        if (time_parse(line, &alone) != time_run_parse(&run, line, &in_run) || alone != in_run)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = {(const char *)data, size};
    int64_t quick = 0, general = 0, again = 0;
    bool read = time_parse(text, &quick);
    if (read != time_parse_in(text, (struct zone){0}, &general) || quick != general) abort();
    char spelt[TIME_TEXT_MAX];
    if (!time_parse((struct str){spelt, time_format(spelt, quick)}, &again) || again != quick)
        abort();
    check_run_of_lines(text);

    const char *cut = size ? memchr(data, '\n', size) : NULL;
    if (!cut) return 0;
    struct str pattern = {text.data, (size_t)(cut - text.data)};
    struct buffer out = {0};
    if (time_pattern_parse((struct str){cut + 1, size - pattern.size - 1}, pattern,
                           (struct zone){0}, &quick))
        time_pattern_format(&out, quick, pattern, (struct zone){.offset_s = -3600});
    buffer_release(&out);
    return 0;
}
