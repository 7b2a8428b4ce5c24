/* fuzz_replay.c: gives each fuzzer its seeds, without libFuzzer, so that the tests hold what it
 * found. The build renames each fuzzer's entry to fuzz_NAME, and lists them in FUZZERS. */
#include "base/io.h"
#include <glob.h>
#include <stdio.h>

#define FUZZER(name) int fuzz_##name(const uint8_t *data, size_t size);
FUZZERS
#undef FUZZER

static bool replay(const char *folder, const char *name, int (*fuzzer)(const uint8_t *, size_t)) {
    char *pattern = xprintf("%s/%s/*", folder, name);
    glob_t seeds;
    bool ok = glob(pattern, 0, NULL, &seeds) == 0;
    if (!ok) fprintf(stderr, "%s: the fuzzer has no seeds\n", pattern);
    for (size_t i = 0; ok && i < seeds.gl_pathc; i++) {
        struct buffer seed = {0};
        struct error err;
        fprintf(stderr, "%s\n", seeds.gl_pathv[i]);
        ok = io_read_file(seeds.gl_pathv[i], MIB, &seed, &err);
        /* With nothing after it, as libFuzzer gives it, so that a read past the end shows. */
        uint8_t *exact = memcpy(xmalloc(seed.size), buffer_str(&seed).data, seed.size);
        fuzzer(exact, seed.size);
        free(exact);
        buffer_release(&seed);
    }
    globfree(&seeds);
    free(pattern);
    return ok;
}

int main(int count, char **arguments) {
    const char *folder = count > 1 ? arguments[1] : ".";
    bool ok = true;
#define FUZZER(name) ok &= replay(folder, #name, fuzz_##name);
    FUZZERS
    return !ok;
}
