/* sql.c: connections, and statements in which names and values stay data. */
#include "connector/table/sql.h"
#include "base/text.h"

bool sql_configure(struct sql_config *config, const struct sql_driver *driver, struct setup *setup,
                   struct error *err) {
    config->driver = driver;
    setup->local = driver->is_local;
    if (driver->check_address && !driver->check_address(config->address, err))
        return doc_place(doc_get(setup->body, "url"), err);
    struct buffer shown = {0};
    if (driver->is_local)
        buffer_add_text(&shown, config->address);
    else
        add_without_password(&shown, config->address);
    config->shown = arena_copy(setup->arena, buffer_str(&shown)).data;
    buffer_release(&shown);
    return true;
}

struct sql *sql_open(const struct sql_config *config, const atomic_bool *aborted, bool for_writing,
                     struct error *err) {
    struct sql *sql = xcalloc(1, config->driver->size);
    *sql = (struct sql){.driver = config->driver, .config = config, .aborted = aborted};
    if (sql->driver->connect(sql, for_writing, err)) return sql;
    sql_close(sql);
    return NULL;
}

void sql_close(struct sql *sql) {
    if (!sql) return;
    sql->driver->disconnect(sql);
    free(sql);
}

static void add_name(struct buffer *out, const char *name) {
    buffer_add_char(out, '"');
    for (; *name; name++) {
        if (*name == '"') buffer_add_char(out, '"');
        buffer_add_char(out, *name);
    }
    buffer_add_char(out, '"');
}

static void add_table_name(struct buffer *out, const struct table_name *table) {
    if (table->schema) {
        add_name(out, table->schema);
        buffer_add_char(out, '.');
    }
    add_name(out, table->name);
}

static void add_names(struct buffer *out, const struct names *names) {
    for (size_t i = 0; i < names->count; i++) {
        if (i) buffer_add_text(out, ", ");
        add_name(out, names->items[i]);
    }
}

static struct value text_or_null(const char *text) {
    return text ? value_text(str_of(text)) : NULL_VALUE;
}

static void add_formatted(struct statement *statement, const char *format, va_list arguments) {
    struct buffer *out = &statement->text;
    const struct sql_driver *driver = statement->sql->driver;
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            buffer_add_char(out, *at);
            continue;
        }
        switch (*++at) {
        case 'N': add_name(out, va_arg(arguments, const char *)); break;
        case 'T': add_table_name(out, va_arg(arguments, const struct table_name *)); break;
        case 'L': add_names(out, va_arg(arguments, const struct names *)); break;
        case 'V': driver->add_value(statement, va_arg(arguments, struct value)); break;
        case 'S': driver->add_value(statement, text_or_null(va_arg(arguments, char *))); break;
        case 'I': buffer_printf(out, "%lld", (long long)va_arg(arguments, int64_t)); break;
        default: assert(*at == 's'); buffer_add_text(out, va_arg(arguments, const char *));
        }
    }
}

void statement_add(struct statement *statement, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(statement, format, arguments);
    va_end(arguments);
}

void statement_release(struct statement *statement) {
    buffer_release(&statement->text);
    free(statement->parameters.items);
    *statement = (struct statement){.sql = statement->sql};
}

bool statement_query(struct statement *statement, struct arena *arena, struct rows *rows,
                     struct error *err) {
    if (rows) *rows = (struct rows){0};
    bool ok = statement->sql->driver->query(statement, arena, rows, err);
    statement_release(statement);
    return ok;
}

bool statement_run(struct statement *statement, struct error *err) {
    return statement_query(statement, NULL, NULL, err);
}

bool sql_run(struct sql *sql, struct error *err, const char *format, ...) {
    struct statement statement = {.sql = sql};
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&statement, format, arguments);
    va_end(arguments);
    return statement_run(&statement, err);
}

bool sql_query(struct sql *sql, struct arena *arena, struct rows *rows, struct error *err,
               const char *format, ...) {
    struct statement statement = {.sql = sql};
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&statement, format, arguments);
    va_end(arguments);
    return statement_query(&statement, arena, rows, err);
}

const char *rows_text(const struct rows *rows, size_t row, size_t column) {
    struct value value = rows_value(rows, row, column);
    return value.type == VALUE_TEXT ? value.text : NULL;
}

int64_t rows_int(const struct rows *rows, size_t row, size_t column) {
    struct value number;
    if (!value_to_number(rows_value(rows, row, column), &number)) return 0;
    return number.type == VALUE_INT ? number.integer : 0;
}

struct table_name table_name_parse(const struct sql_config *config, struct arena *arena,
                                   const char *text) {
    const char *dot = config->driver->has_schemas && !config->schema ? strchr(text, '.') : NULL;
    if (!dot) return (struct table_name){config->schema, text};
    struct str schema = {text, (size_t)(dot - text)};
    return (struct table_name){arena_copy(arena, schema).data, dot + 1};
}

const char *fill_table_name(struct arena *arena, const char *pattern, const char *table) {
    const char *name = "", *rest = pattern;
    for (const char *at; (at = strstr(rest, TABLE_PLACEHOLDER));
         rest = at + strlen(TABLE_PLACEHOLDER))
        name = arena_printf(arena, "%s%.*s%s", name, (int)(at - rest), rest, table);
    return arena_printf(arena, "%s%s", name, rest);
}

bool sql_same_name(const struct sql_driver *driver, struct str a, struct str b) {
    return driver->folds_case ? str_equal_fold(a, b) : str_equal(a, b);
}

struct table_column *table_find(const struct sql_driver *driver, const struct table *table,
                                struct str name) {
    for (size_t i = 0; i < table->column_count; i++)
        if (sql_same_name(driver, str_of(table->columns[i].name), name)) return &table->columns[i];
    return NULL;
}

void table_note_key(struct table *table, const struct table_column *column, int64_t place) {
    if (place < 1 || (size_t)place > table->column_count) return;
    table->primary_key.items[place - 1] = column->name;
    table->primary_key.count++;
}

const char *table_target(const struct sql_config *config, struct table_name name,
                         struct arena *arena) {
    return arena_printf(arena, "%s:%s#%s%s%s", config->driver->name, config->shown,
                        name.schema ? name.schema : "", name.schema ? "." : "", name.name);
}

bool names_have(const struct names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->items[i], name)) return true;
    return false;
}

bool same_text(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}
