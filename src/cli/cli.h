/* cli.h: a command's table, from which parsing, help, completions and the man page all come.
 * A new command is one file and one line in cli/commands.def. Main thread only. */
#pragma once
#include "base/doc.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* A table ends with a row of zeros. */
struct flag {
    const char *name;  /* Without the dashes. */
    const char *value; /* What it takes, such as "DIR"; NULL for a switch. */
    const char *help;
    char letter;                /* Optional: the short form. */
    const struct flag *include; /* In place of the above: the rows of another table. */
};

/* A parsed command line. Its arena lasts until the command returns. */
struct invocation {
    struct arena arena;
    const struct command *command;
    const char **operands;
    size_t operand_count;
    struct doc *flags; /* Each flag that was given, with the list of its values. */
};

struct command {
    const char *name;
    /* As in help: "FILE", "[NAME]", "FILE...". The number given is checked against this. */
    const char *operands;
    const char *hint_for_more;     /* Optional: what to say to more operands than that. */
    const char *summary, *details; /* One line; and optionally more, for its own help. */
    const struct flag *flags;      /* A command also takes the flags of its parent. */
    int (*run)(struct invocation *invocation); /* Returns the exit status. */
    const struct command *const *subcommands;  /* In place of `run`; ends in NULL. */
};

extern const struct command command_weir; /* The root of them all. */

/* The same command line with an empty arena, for one round of a long loop. Release that arena. */
struct invocation cli_round(const struct invocation *invocation);

bool flag_given(const struct invocation *invocation, const char *name);
/* The last value given. For all of them, walk doc_get(invocation->flags, name). */
const char *flag_text(const struct invocation *invocation, const char *name, const char *fallback);
/* The flag, else the environment variable, else `fallback`. Empty counts as not given. */
const char *flag_or_variable(const struct invocation *invocation, const char *name,
                             const char *variable, const char *fallback);
/* --token, where the command has that flag; else $WEIR_TOKEN; else NULL. */
const char *flag_token(const struct invocation *invocation);
/* These leave *out alone if the flag was not given. */
MUST_USE bool flag_int(const struct invocation *invocation, const char *name, int64_t min,
                       int64_t max, int64_t *out, struct error *err);
MUST_USE bool flag_size(const struct invocation *invocation, const char *name, int64_t *out,
                        struct error *err);
/* A map from a repeated KEY=VALUE flag; empty if it was not given. NULL on failure. */
struct doc *flag_pairs(struct invocation *invocation, const char *name, struct error *err);
typedef LIST(const struct flag *) flag_rows; /* With the rows that a table includes. */

/* Parses the words after the program's name, runs the command and returns its exit status. */
int cli_main(char **words);
/* Prints the error and its hint, and returns the exit status for its class. */
int cli_fail(const struct error *err);
/* Whether an operand is a FILE, rather than the NAME of a pipeline on the server. */
bool cli_is_file(const char *operand);
/* Absolute, from the current folder: a path, and the folder that holds one. */
const char *cli_absolute(struct arena *arena, const char *path);
const char *cli_folder_of(struct arena *arena, const char *path);
/* Appends a command's help. `path` is the words that lead to it, as in "weir topic create". */
void cli_usage(struct buffer *out, const struct command *command, const char *path,
               const flag_rows *flags);
/* Visits every command, the root first, with all the flags that it takes. */
typedef void command_visitor(void *argument, const struct command *command, const char *path,
                             const flag_rows *flags);
void cli_each(command_visitor *visit, void *argument);
