/* detect_csv.c: a table's delimiter, title rows, header and number forms. */
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "format/cell.h"
#include "format/charset.h"
#include "format/detect.h"
#include "format/encode.h"
#include "format/split.h"
#include "record/time.h"
#include <ctype.h>

#define FIRST_ROWS 48

/* The first rows that are not empty, as one delimiter cuts them. */
struct cut {
    struct csv_record rows[FIRST_ROWS];
    struct str texts[FIRST_ROWS]; /* From each row to the end of the sample. */
    size_t count;
    size_t width, agreeing; /* The most usual count of cells, and the rows that have it. */
    size_t first;           /* The first row of the table. */
    char delimiter;
};

static void cut_rows(struct cut *cut, struct str text, struct dialect dialect, char delimiter,
                     bool open) {
    *cut = (struct cut){.delimiter = dialect.delimiter = delimiter};
    dialect.padded = delimiter != ' ';
    for (size_t broken = 0; text.size && cut->count < FIRST_ROWS && broken < BROKEN_ROWS_MAX;) {
        struct csv_record record = csv_split(text, &dialect, NULL);
        if (open && record.ending == CSV_IN_QUOTES) break;
        broken += record.ending > CSV_NO_LINE_END;
        if (csv_is_complete(record, open) && record.count) {
            cut->texts[cut->count] = text;
            cut->rows[cut->count++] = record;
        }
        text = str_from(text, record.next);
    }
    /* Rows of one cell are titles, unless there is nothing else. Of equals, the first wins. */
    for (size_t i = 0; i < cut->count; i++) {
        size_t width = cut->rows[i].width, agreeing = 0;
        for (size_t j = i; j < cut->count; j++) agreeing += cut->rows[j].width == width;
        if (width > 1 && agreeing > cut->agreeing) cut->width = width, cut->agreeing = agreeing;
    }
    while (cut->width && cut->rows[cut->first].width != cut->width) cut->first++;
}

static bool is_time(struct str cell) {
    return cell.size >= 8 && cell.data[0] >= '0' && cell.data[0] <= '9' &&
           time_parse(cell, &(int64_t){0});
}

/* What the cells of a row are like. */
struct look {
    size_t filled, numbers, times, years;
};

static struct look look_at(struct cells cells) {
    struct look look = {0};
    for (size_t i = 0; i < cells.count; i++) {
        struct str cell = str_trim(cells.items[i]);
        int64_t year;
        look.filled += cell.size > 0;
        look.numbers += is_local_number(cell);
        look.times += !is_local_number(cell) && is_time(cell);
        look.years += str_to_int(cell, &year) && year >= 1800 && year <= 2200;
    }
    return look;
}

static struct look look_at_row(const struct cut *cut, size_t row, struct dialect dialect) {
    struct arena arena = {0};
    dialect.delimiter = cut->delimiter;
    dialect.padded = cut->delimiter != ' ';
    struct look look = look_at(cells_of(&arena, cut->texts[row], &dialect));
    arena_release(&arena);
    return look;
}

static bool is_all_words(struct look look) {
    return look.filled && !look.numbers && !look.times;
}

/* A delimiter must cut most rows alike. One that also cuts the header beats one that only turns up
 * in the data, as decimal commas do. */
static size_t score(const struct cut *cut, const struct dialect *dialect) {
    if (!cut->width) return 0;
    bool headed = is_all_words(look_at_row(cut, cut->first, *dialect));
    if (cut->first && (!headed || cut->agreeing * 2 <= cut->count - cut->first)) return 0;
    bool like_name = cut->first == 1 && !memchr(cut->texts[0].data, ' ', cut->rows[0].size);
    if (like_name && cut->rows[0].width == 1 && cut->agreeing < cut->count - 1) return 0;
    return cut->agreeing * 4 + headed * 2;
}

/* False if two delimiters fit equally well. */
static bool choose_delimiter(struct cut *best, struct str text, const struct dialect *dialect,
                             bool open, char *rival) {
    size_t best_score = 0;
    *rival = 0;
    cut_rows(best, text, *dialect, ',', open);
    for (const char *delimiter = "\t;|,"; *delimiter; delimiter++) {
        struct cut cut;
        cut_rows(&cut, text, *dialect, *delimiter, open);
        size_t points = score(&cut, dialect);
        if (!points || points < best_score) continue;
        bool tie = points == best_score;
        /* Without a header, commas in every row are most likely decimal ones. */
        if (tie && (cut.width < best->width || points % 4 == 0 || best->delimiter == '\t'))
            continue;
        *rival = tie && cut.width == best->width ? best->delimiter : 0;
        *best = cut;
        best_score = points;
    }
    if (best_score) return !*rival;
    /* One column. Commas that its header lacks are decimal ones, if all the rows are numbers. */
    bool numbers = best->count > 1;
    for (size_t i = 1; i < best->count; i++)
        numbers &= is_local_number((struct str){best->texts[i].data, best->rows[i].size});
    if (numbers && best->width) cut_rows(best, text, *dialect, ';', open);
    best->first = 0;
    best->width = best->count ? best->rows[0].width : 0;
    return true;
}

/* Takes the line `sep=;` that spreadsheets write, and gives its delimiter; or 0. */
static char take_sep_line(struct str *text, char line_end) {
    size_t next;
    struct str line = first_line(*text, line_end, &next);
    if (line.size == 7 && line.data[0] == '"' && line.data[6] == '"')
        line = (struct str){line.data + 1, 5};
    if (line.size != 5 || !str_equal_fold((struct str){line.data, 4}, STR("sep="))) return 0;
    if (line.data[4] <= 0 || strchr("\"\r\n", line.data[4])) return 0;
    *text = str_from(*text, next);
    return line.data[4];
}

/* Names are short, are all there, and do not start with the space that follows a comma in prose. */
bool looks_like_csv(struct str text, const struct dialect *dialect) {
    if (take_sep_line(&text, dialect->line_end)) return true;
    struct cut cut;
    choose_delimiter(&cut, text, dialect, false, &(char){0});
    if (cut.width < 2 || cut.agreeing < 2 || cut.agreeing * 10 < (cut.count - cut.first - 1) * 9)
        return false;
    struct arena arena = {0};
    struct dialect trial = *dialect;
    trial.delimiter = cut.delimiter;
    struct cells cells = cells_of(&arena, cut.texts[cut.first], &trial);
    bool names = is_all_words(look_at(cells)) && cut.first <= 5;
    for (size_t i = 0; names && i < cells.count; i++) {
        struct str name = cells.items[i];
        names = name.size <= 48 && (!name.size || name.data[0] != ' ') &&
                !memchr(name.data, '=', name.size) && !memchr(name.data, ':', name.size);
    }
    arena_release(&arena);
    return names;
}

/* Titles are narrower than the table, or are padded to its width with empty cells. Rows are passed
 * over only for one that is more like a header than any of them, so that no record is lost. */
static size_t find_header(const struct cut *cut, const struct dialect *dialect) {
    size_t columns = 0, most_above = 0;
    for (size_t row = 0; row < cut->count; row++)
        if (cut->rows[row].width == cut->width) columns = MAX(columns, cut->rows[row].count);
    for (size_t row = 0; row < cut->count; row++) {
        struct look look = look_at_row(cut, row, *dialect);
        /* A header may leave one column unnamed, as an exported index does. */
        bool full = look.filled + (columns > 2) >= columns &&
                    cut->rows[row].count + (columns > 3) >= columns;
        if (!full || look.filled < 2) {
            most_above = MAX(most_above, look.filled);
            continue;
        }
        bool names = look.numbers == look.years && !look.times;
        bool stands_out =
            row + 1 < cut->count && !is_all_words(look_at_row(cut, row + 1, *dialect));
        bool under_titles =
            most_above == 1 || stands_out || (row == cut->first && most_above * 2 <= columns);
        return names && under_titles ? row : 0;
    }
    return 0;
}

/* Where all is text, no row stands out as the header. A lone cell above it could as well be the
 * header itself: of one column whose cells hold the delimiter, or of columns that lack names. */
static bool is_title_in_doubt(const struct cut *cut, size_t row, const struct dialect *dialect) {
    size_t with_figures = 0, below = cut->count - row - 1;
    for (size_t i = row + 1; i < cut->count; i++)
        with_figures += !is_all_words(look_at_row(cut, i, *dialect));
    if (with_figures * 2 > below || (below && !is_all_words(look_at_row(cut, row + 1, *dialect))))
        return false;
    for (size_t i = 0; i < row; i++) {
        bool gap = cut->texts[i + 1].data != cut->texts[i].data + cut->rows[i].next;
        if (gap || look_at_row(cut, i, *dialect).filled > 1) return false;
    }
    if (cut->rows[0].width > 1) return cut->rows[0].count > 1;
    bool like_prose = memmem(cut->texts[row].data, cut->rows[row].size, ", ", 2);
    bool like_name = !memchr(cut->texts[0].data, ' ', cut->rows[0].size);
    return (like_prose && cut->delimiter == ',') || (like_name && below);
}

static enum choice guess_header(const struct cut *cut, size_t row, const struct dialect *dialect) {
    struct look look = look_at_row(cut, row, *dialect);
    if (!look.numbers && !look.times) return CHOICE_YES;
    if (row + 1 == cut->count) return look.numbers > look.years ? CHOICE_NO : CHOICE_AUTO;
    struct look next = look_at_row(cut, row + 1, *dialect);
    bool alike = look.times == next.times && look.years == next.years;
    if (alike && look.numbers >= next.numbers) return CHOICE_NO;
    /* Years or dates that head columns of other things. */
    if (look.numbers == look.years && !next.years && !next.times && look.years + look.times > 1)
        return CHOICE_YES;
    if (look.numbers + look.times == look.filled && look.numbers > look.years) return CHOICE_NO;
    return CHOICE_AUTO;
}

/* Whether a space follows each delimiter in the header and the rows after it. Before a quote it
 * may be left out. */
static bool is_padded(const struct cut *cut, size_t row, const struct dialect *dialect) {
    cell_list cells = {0};
    size_t with = 0, without = 0;
    struct dialect trial = *dialect;
    trial.padded = true;
    for (size_t i = row; i < cut->count; i++) {
        csv_split(cut->texts[i], &trial, &cells);
        for (size_t j = 1; j < cells.count; j++) {
            struct str cell = cells.items[j];
            with += cell.size && cell.data[-1] == ' ';
            without += cell.size && cell.data[-1] != ' ' && cell.data[0] != '"';
        }
    }
    free(cells.items);
    return with && !without && row + 1 < cut->count && dialect->delimiter != ' ';
}

static bool is_bracketed(struct str cell) {
    return (str_starts(cell, STR("[")) && str_ends(cell, STR("]"))) ||
           (str_starts(cell, STR("(")) && str_ends(cell, STR(")")));
}

static bool is_unit(struct str cell) {
    struct str rest =
        STR("% $ € £ ¥ USD EUR GBP CHF JPY pcs units kg g mg t lb km m cm mm mi ft in "
            "l ml s ms min h days years °C °F ° K W kW kWh MW MWh V A Hz Pa hPa kPa bar "
            "mph km/h m/s m2 m² m3 m³ ppm kB MB GB bytes");
    for (struct str unit; str_split(&rest, ' ', &unit);)
        if (str_equal(cell, unit)) return true;
    return is_bracketed(cell) && cell.size <= 16 && !isdigit((uint8_t)cell.data[1]);
}

/* On its own, `m` is as likely a size, and `in` a direction. */
static bool is_also_a_value(struct str unit) {
    return (unit.size == 1 && isalpha((uint8_t)unit.data[0])) || str_is(unit, "in");
}

/* It comes right after the header, with a known unit above a number, and no word above a word. */
static bool is_row_of_units(const struct cut *cut, size_t row, const struct dialect *dialect) {
    if (row + 1 >= cut->count ||
        cut->texts[row].data != cut->texts[row - 1].data + cut->rows[row - 1].next)
        return false;
    struct arena arena = {0};
    struct cells cells = cells_of(&arena, cut->texts[row], dialect);
    struct cells below = cells_of(&arena, cut->texts[row + 1], dialect);
    size_t evidence = 0;
    bool fits = is_all_words(look_at(cells));
    for (size_t i = 0; fits && i < cells.count; i++) {
        struct str cell = str_trim(cells.items[i]);
        struct str value = i < below.count ? str_trim(below.items[i]) : STR("");
        if (is_local_number(value))
            evidence += !is_unit(cell) ? 0 : is_also_a_value(cell) ? 1 : 2;
        else if (!is_time(value))
            fits = !cell.size || str_is(cell, "-") || is_bracketed(cell);
    }
    arena_release(&arena);
    return evidence >= 2 && fits;
}

/* An empty name becomes `column3`, and a repeated one `name_2`. */
static void name_columns(struct dialect *dialect, struct arena *arena, struct cells names) {
    struct map taken = {0}; /* To the last number that was tried after that name. */
    dialect->columns = ARENA_ZEROS(arena, struct dialect_column, dialect->column_count);
    for (size_t i = 0; i < names.count; i++) {
        struct str name = str_trim(names.items[i]);
        struct map_entry *entry = map_entry(&taken, name);
        if (!entry->value) dialect->columns[i].name = name;
        entry->value = (void *)1;
    }
    for (size_t i = 0; i < dialect->column_count; i++) {
        if (dialect->columns[i].name.size) continue;
        struct str stem = i < names.count ? str_trim(names.items[i]) : STR("");
        if (!stem.size) stem = str_of(arena_printf(arena, "column%zu", i + 1));
        struct str name = stem;
        uintptr_t number = (uintptr_t)map_get(&taken, stem);
        while (map_get(&taken, name))
            name = str_of(arena_printf(arena, "%.*s_%zu", STR_ARG(stem), (size_t)++number));
        map_entry(&taken, name)->value = (void *)1;
        map_entry(&taken, stem)->value = (void *)MAX(number, 1);
        dialect->columns[i].name = name;
    }
    map_release(&taken);
}

static enum verdict refuse(struct error *err, const struct sample *sample, const char *what,
                           const char *hint) {
    error_set(err, ERROR_IRRECOVERABLE, "\"%s\": %s", sample->name, what);
    error_hint(err, "%s", hint);
    return REFUSED;
}

static enum verdict detect_columns(const struct sample *sample, const struct cut *cut, size_t row,
                                   struct arena *arena, struct dialect *dialect,
                                   struct error *err) {
    const struct read_options *options = sample->options;
    enum choice header =
        options->header ? (enum choice)options->header : guess_header(cut, row, dialect);
    if (cut->rows[row].count > COLUMNS_MAX)
        return refuse(err, sample,
                      arena_printf(arena, "it has more than the limit of %s columns",
                                   show_count(COLUMNS_MAX).text),
                      "Check its `delimiter` and its line ends.");
    struct cells names = cells_of(arena, cut->texts[row], dialect);
    if (!names.count)
        return refuse(err, sample, "its first row is not valid UTF-8", "Set `encoding`.");
    if (options->columns && !options->header && header != CHOICE_NO)
        header = str_equal_fold(str_trim(names.items[0]), str_of(options->columns->items[0]->text))
                     ? CHOICE_YES
                     : CHOICE_AUTO;
    if (header == CHOICE_AUTO)
        return refuse(err, sample, "its first row could be a header or a record",
                      "Set `header` to true or false.");
    if (header == CHOICE_YES)
        dialect->header = (struct str){cut->texts[row].data, cut->rows[row].size};
    size_t count = names.count, width = MIN(cut->rows[row].width, COLUMNS_MAX);
    for (size_t i = row; i < cut->count; i++)
        if (cut->rows[i].width == width) count = MAX(count, cut->rows[i].count);
    if (header == CHOICE_NO) names.count = 0, count = width;
    if (options->columns) {
        names.items = ARENA_ARRAY(arena, struct str, count = names.count = options->columns->count);
        for (size_t i = 0; i < count; i++)
            names.items[i] = str_of(options->columns->items[i]->text);
    }
    dialect->column_count = (uint32_t)count;
    name_columns(dialect, arena, names);
    return DETECTED;
}

enum verdict detect_csv(const struct sample *sample, struct str text, struct arena *arena,
                        struct dialect *dialect, struct error *err) {
    const struct read_options *options = sample->options;
    const char *start = text.data;
    char delimiter = take_sep_line(&text, dialect->line_end), rival;
    if (options->delimiter && !parse_delimiter(options->delimiter, &delimiter, err)) return REFUSED;
    struct cut cut;
    if (delimiter)
        cut_rows(&cut, text, *dialect, delimiter, sample->open);
    else if (!choose_delimiter(&cut, text, dialect, sample->open, &rival))
        return refuse(err, sample,
                      arena_printf(arena, "its cells could be parted by `%c` or by `%c`", rival,
                                   cut.delimiter),
                      "Set `delimiter`.");
    /* One row alone may be a title, and shows nothing about the others. */
    if (cut.count < 2 && sample->open && !sample->last_try &&
        (!cut.count || options->header != CHOICE_NO))
        return UNDECIDED;
    dialect->delimiter = cut.delimiter;
    struct csv_record first = csv_split(text, dialect, NULL);
    size_t row = cut.count && !options->skip_lines && options->header != CHOICE_NO
                     ? find_header(&cut, dialect)
                     : 0;
    if (!cut.count && first.ending <= CSV_NO_LINE_END) return UNDECIDED;
    dialect->padded = cut.count && is_padded(&cut, row, dialect);
    if (csv_split(text, dialect, NULL).ending > CSV_NO_LINE_END && options->header != CHOICE_NO)
        return refuse(err, sample, "the quotes in its first row do not pair up",
                      "Mend the header, or set `delimiter` or `skip_lines`.");
    if (!cut.count) return UNDECIDED;
    if (detect_columns(sample, &cut, row, arena, dialect, err) == REFUSED) return REFUSED;

    bool units =
        dialect->header.size && !options->skip_lines && is_row_of_units(&cut, row + 1, dialect);
    if (dialect->header.size)
        text = str_from(cut.texts[row + units], cut.rows[row + units].next);
    else
        row = 0;
    bool shows_enough = row + 1 < cut.count || !sample->open;
    if (row && shows_enough && is_title_in_doubt(&cut, row, dialect))
        return refuse(err, sample, "its first row could be a title or the header",
                      "Set `skip_lines` to the count of lines above the header, or to 0. If the "
                      "file has one column, set `delimiter` to a character that it lacks.");
    /* A header alone may be half written, or be a title. Nothing is lost by looking again later. */
    if (dialect->header.size && !str_trim(text).size && !sample->last_try) return UNDECIDED;
    if (row)
        log_info(NULL,
                 "\"%s\": passing over %zu title row%s above the header; `skip_lines` sets that",
                 sample->name, row, row == 1 ? "" : "s");
    if (units)
        log_warning(
            NULL,
            "\"%s\": passing over the row of units below the header; with `skip_lines` set, "
            "it is a record",
            sample->name);
    dialect->start += (uint64_t)(text.data - start);
    for (; start < text.data; start++) dialect->start_lines += *start == dialect->line_end;
    detect_numbers(dialect, sample, text);
    return DETECTED;
}
