/* cli.c: from the words of a command line to a call of one command. */
#include "cli/cli.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "front/pipeline.h"
#include <inttypes.h>

struct invocation cli_round(const struct invocation *invocation) {
    struct invocation round = *invocation;
    round.arena = (struct arena){0};
    return round;
}

bool flag_given(const struct invocation *invocation, const char *name) {
    return doc_get(invocation->flags, name) != NULL;
}

const char *flag_text(const struct invocation *invocation, const char *name, const char *fallback) {
    const struct doc *values = doc_get(invocation->flags, name);
    return values ? values->items[values->count - 1]->text : fallback;
}

const char *flag_or_variable(const struct invocation *invocation, const char *name,
                             const char *variable, const char *fallback) {
    const char *text = flag_text(invocation, name, getenv(variable));
    return text && *text ? text : fallback;
}

const char *flag_token(const struct invocation *invocation) {
    return flag_or_variable(invocation, "token", "WEIR_TOKEN", NULL);
}

bool flag_int(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
              int64_t *out, struct error *err) {
    const char *text = flag_text(invocation, name, NULL);
    if (!text || (str_to_int(str_of(text), out) && *out >= min && *out <= max)) return true;
    return doc_error(NULL, err,
                     "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name,
                     min, max, text);
}

bool flag_size(const struct invocation *invocation, const char *name, int64_t *out,
               struct error *err) {
    const char *text = flag_text(invocation, name, NULL);
    if (!text || (parse_size(str_of(text), out) && *out > 0)) return true;
    return doc_error(NULL, err, "--%s takes a size such as 512MiB, not '%s'", name, text);
}

struct doc *flag_pairs(struct invocation *invocation, const char *name, struct error *err) {
    struct arena *arena = &invocation->arena;
    struct doc *pairs = doc_new(arena, DOC_MAP);
    const struct doc *values = doc_get(invocation->flags, name);
    DOC_EACH(value, values) {
        char *key = arena_strdup(arena, value->text), *equals = strchr(key, '=');
        if (!equals || equals == key) {
            doc_error(NULL, err, "--%s takes NAME=VALUE", name);
            return NULL;
        }
        *equals = 0;
        doc_set_text(arena, pairs, key, equals + 1);
    }
    return pairs;
}

static void flags_collect(const struct flag *table, flag_rows *rows) {
    for (; table && (table->name || table->include); table++) {
        flags_collect(table->include, rows);
        bool known = !table->name;
        for (size_t i = 0; !known && i < rows->count; i++)
            known = strcmp(rows->items[i]->name, table->name) == 0;
        if (!known) LIST_PUSH(*rows, table);
    }
}

int cli_fail(const struct error *err) {
    print_failure(err, NULL, (struct str){0});
    return err->error_class == ERROR_DEFINITION ? EXIT_USAGE : EXIT_FAILED;
}

bool cli_is_file(const char *operand) {
    return strchr(operand, '/') || pipeline_has_ending(operand);
}

static const char *keep(struct arena *arena, char *path) {
    const char *kept = arena_strdup(arena, path);
    free(path);
    return kept;
}

const char *cli_absolute(struct arena *arena, const char *path) {
    return keep(arena, path_resolve(NULL, path));
}

const char *cli_folder_of(struct arena *arena, const char *path) {
    return keep(arena, path_parent(cli_absolute(arena, path)));
}

static const struct command *find_command(const struct command *parent, const char *word,
                                          struct error *err) {
    struct nearest nearest = {.wanted = word};
    for (const struct command *const *at = parent->subcommands; at && *at; at++) {
        if (strcmp((*at)->name, word) == 0) return *at;
        nearest_offer(&nearest, (*at)->name);
    }
    doc_error(NULL, err, "%s has no command '%s'", parent->name, word);
    if (nearest.best) error_hint(err, "Did you mean '%s'?", nearest.best);
    return NULL;
}

static void visit_tree(const struct command *command, const char *path, flag_rows *flags,
                       command_visitor *visit, void *argument) {
    size_t inherited = flags->count;
    flags_collect(command->flags, flags);
    visit(argument, command, path, flags);
    for (const struct command *const *at = command->subcommands; at && *at; at++) {
        char *longer = xprintf("%s %s", path, (*at)->name);
        visit_tree(*at, longer, flags, visit, argument);
        free(longer);
    }
    flags->count = inherited;
}

void cli_each(command_visitor *visit, void *argument) {
    flag_rows flags = {0};
    visit_tree(&command_weir, command_weir.name, &flags, visit, argument);
    free(flags.items);
}

static void add_row(struct buffer *out, const char *name, const char *help) {
    enum { HELP_COLUMN = 26 };
    if (strlen(name) > HELP_COLUMN - 4)
        buffer_printf(out, "  %s\n%*s", name, HELP_COLUMN, "");
    else
        buffer_printf(out, "  %-*s", HELP_COLUMN - 2, name);
    add_wrapped(out, help, HELP_COLUMN);
}

void cli_usage(struct buffer *out, const struct command *command, const char *path,
               const flag_rows *flags) {
    const char *operands = command->subcommands ? "COMMAND" : command->operands;
    add_wrapped(out, command->summary, 0);
    buffer_printf(out, "\nUsage: %s%s%s [FLAGS]\n", path, operands ? " " : "",
                  operands ? operands : "");
    if (command->subcommands) buffer_add_text(out, "\nCommands:\n");
    for (const struct command *const *at = command->subcommands; at && *at; at++)
        add_row(out, (*at)->name, (*at)->summary);
    buffer_add_text(out, "\nFlags:\n");
    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = flags->items[i];
        char letter[] = {'-', flag->letter, ',', 0};
        char *name = xprintf("%3s --%s%s%s", flag->letter ? letter : "", flag->name,
                             flag->value ? " " : "", flag->value ? flag->value : "");
        add_row(out, name, flag->help);
        free(name);
    }
    if (command == &command_weir) add_row(out, "    --version", "Show the version.");
    if (!command->details) return;
    buffer_add_char(out, '\n');
    add_wrapped(out, command->details, 0);
}

/* Takes --name, --name=VALUE, --name VALUE, -n VALUE or -nVALUE off the front of *words. */
static bool parse_flag(struct invocation *invocation, const flag_rows *rows, char ***words,
                       struct error *err) {
    struct arena *arena = &invocation->arena;
    const char *word = *(*words)++;
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    const char *typed = arena_copy(arena, (struct str){word, length}).data;
    const char *value = word[length] ? word + length + (word[length] == '=') : NULL;
    struct nearest nearest = {.wanted = typed + 2};
    const struct flag *flag = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const struct flag *row = rows->items[i];
        if (is_long ? strcmp(row->name, typed + 2) == 0 : row->letter == word[1]) flag = row;
        if (is_long) nearest_offer(&nearest, row->name);
    }
    if (!flag) {
        doc_error(NULL, err, "%s has no flag %s", invocation->command->name, typed);
        return nearest.best ? error_hint(err, "Did you mean --%s?", nearest.best) : false;
    }
    if (!flag->value && value) return doc_error(NULL, err, "%s takes no value", typed);
    if (flag->value && !value) {
        if (!**words) return doc_error(NULL, err, "%s needs a value: %s", typed, flag->value);
        value = *(*words)++;
    }
    struct doc *values = doc_get(invocation->flags, flag->name);
    if (!values) values = doc_set_list(arena, invocation->flags, flag->name);
    doc_push(arena, values, doc_new_text(arena, value ? value : "true"));
    return true;
}

static bool check_operands(const struct invocation *invocation, struct error *err) {
    const struct command *command = invocation->command;
    size_t least = 0, most = 0;
    for (struct str rest = str_of(command->operands), word; str_split(&rest, ' ', &word);) {
        if (!word.size) continue;
        least += word.data[0] != '[';
        most += memmem(word.data, word.size, "...", 3) ? invocation->operand_count : 1;
    }
    if (invocation->operand_count < least)
        return doc_error(NULL, err, "%s needs %s", command->name, command->operands);
    if (invocation->operand_count <= most) return true;
    doc_error(NULL, err, "%s does not expect '%s'", command->name, invocation->operands[most]);
    return command->hint_for_more ? error_hint(err, "%s", command->hint_for_more) : false;
}

static bool parse(struct invocation *invocation, char **words, flag_rows *rows, const char **path,
                  struct error *err) {
    for (bool flags_ended = false; *words;) {
        if (!flags_ended && strcmp(*words, "--") == 0) {
            flags_ended = true;
            words++;
        } else if (!flags_ended && words[0][0] == '-' && words[0][1]) {
            if (!parse_flag(invocation, rows, &words, err)) return false;
        } else if (invocation->command->subcommands) {
            const struct command *command = find_command(invocation->command, *words++, err);
            if (!command) return false;
            invocation->command = command;
            *path = arena_printf(&invocation->arena, "%s %s", *path, command->name);
            flags_collect(command->flags, rows);
        } else {
            ARENA_PUSH(&invocation->arena, invocation->operands, invocation->operand_count,
                       *words++);
        }
    }
    return flag_given(invocation, "help") || check_operands(invocation, err);
}

int cli_main(char **words) {
    if (*words && strcmp(*words, "--version") == 0) {
        puts("weir " WEIR_VERSION);
        return EXIT_DONE;
    }
    struct invocation invocation = {.command = &command_weir};
    invocation.flags = doc_new(&invocation.arena, DOC_MAP);
    flag_rows rows = {0};
    flags_collect(command_weir.flags, &rows);
    const char *path = command_weir.name;
    struct error err = {0};
    int status;
    if (!parse(&invocation, words, &rows, &path, &err)) {
        if (!*err.hint) error_hint(&err, "See `%s --help`.", path);
        status = cli_fail(&err);
    } else if (flag_given(&invocation, "help") || !invocation.command->run) {
        status = flag_given(&invocation, "help") ? EXIT_DONE : EXIT_USAGE;
        struct buffer out = {0};
        cli_usage(&out, invocation.command, path, &rows);
        print_and_release(status == EXIT_DONE ? stdout : stderr, &out);
    } else {
        status = invocation.command->run(&invocation);
    }
    free(rows.items);
    arena_release(&invocation.arena);
    return status;
}
