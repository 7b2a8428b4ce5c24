/* embedded.h: files built into the program: those that WEIR_EMBED names in CMakeLists.txt. */
#pragma once
#include <stddef.h>

struct embedded_file {
    const char *path; /* From the top of the project: "web/index.html". */
    const char *data; /* Followed by a NUL that `size` does not count. */
    size_t size;
};

extern const struct embedded_file embedded_files[]; /* Ends with a NULL path. */

const struct embedded_file *embedded_file_find(const char *path); /* NULL if there is none. */
