/* manual_commands.c: the reference of all commands, as text, Markdown or a man page. */
#include "cli/cli.h"
#include "cli/manual.h"

static void add_usage(void *out, const struct command *command, const char *path,
                      const flag_rows *flags) {
    cli_usage(out, command, path, flags);
    buffer_add_char(out, '\n');
}

static void add_markdown(void *out, const struct command *command, const char *path,
                         const flag_rows *flags) {
    buffer_printf(out, "\n## %s\n\n```text\n", path);
    cli_usage(out, command, path, flags);
    buffer_add_text(out, "```\n");
}

void manual_commands(struct buffer *out, enum markup markup) {
    if (markup == MARKUP_MARKDOWN) buffer_add_text(out, "# Commands\n");
    cli_each(markup == MARKUP_MARKDOWN ? add_markdown : add_usage, out);
}

static void add_roff(struct buffer *out, const char *text) {
    buffer_add_text(out, "\\&"); /* So that a leading dot is no request. */
    for (; *text; text++) {
        if (*text == '-' || *text == '\\') buffer_add_char(out, '\\');
        if (*text == '\n')
            buffer_add_text(out, "\n.br\n\\&");
        else
            buffer_add_char(out, *text == '\\' ? 'e' : *text);
    }
    buffer_add_char(out, '\n');
}

static void add_man_section(void *out, const struct command *command, const char *path,
                            const flag_rows *flags) {
    if (!command->run) return;
    buffer_printf(out, ".SS \"%s %s\"\n", path, command->operands ? command->operands : "");
    add_roff(out, command->summary);
    if (command->details) add_roff(out, command->details);
    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = flags->items[i];
        if (strcmp(flag->name, "help") == 0) continue;
        char letter[] = {'-', flag->letter, ',', ' ', 0};
        char *name = xprintf("%s--%s %s", flag->letter ? letter : "", flag->name,
                             flag->value ? flag->value : "");
        buffer_add_text(out, ".TP\n.B ");
        add_roff(out, name);
        add_roff(out, flag->help);
        free(name);
    }
}

void manual_man_page(struct buffer *out) {
    buffer_add_text(out, ".TH WEIR 1 \"\" \"weir " WEIR_VERSION "\"\n.nh\n.ad l\n"
                         ".SH NAME\nweir \\- keep derived data current\n"
                         ".SH SYNOPSIS\n.B weir\nCOMMAND [FLAGS]\n.SH DESCRIPTION\n");
    add_roff(out, command_weir.summary);
    add_roff(out, command_weir.details);
    buffer_add_text(out, ".SH COMMANDS\n");
    cli_each(add_man_section, out);
    buffer_add_text(out,
                    ".SH ENVIRONMENT\n"
                    ".TP\n.B WEIR_DATA_DIR\nWhere state is kept.\n"
                    ".TP\n.B WEIR_SERVER\nThe server that commands on a NAME talk to.\n"
                    ".TP\n.B WEIR_TOKEN\nThe token that a server asks for, and commands give.\n"
                    ".TP\n.B NO_COLOR\nTurns colour off.\n");
}
